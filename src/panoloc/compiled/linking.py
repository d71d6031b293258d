"""Each kernel is optimised once, together with all that it calls.

Numba optimises every function and turns it into machine code, down to each `np.empty` and `max`,
and then does both again in each of its callers. That is half of its time. This file overrides
private methods of Numba's, so time the kernels and `benchmarks/neighbour.py` with each new Numba.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import binding as llvm
from numba.core.codegen import JITCodeLibrary, RuntimeLinker

# How Numba's symbols begin: the function that Python calls, and a function's Python objects.
_WRAPPER, _ENVIRONMENT = "_ZN7cpython", "_ZN08NumbaEnv"


@contextmanager
def optimising_once(context: Any) -> Iterator[None]:
    """Hold Numba's compiler lock around this, so that the host program's code is left alone."""
    context.refresh()  # Numba's own runtime, which this loads, is compiled in the usual way.
    codegen = context.codegen()
    usual, codegen._library_class = codegen._library_class, _Library
    try:
        yield
    finally:
        codegen._library_class = usual


class _Library(JITCodeLibrary):  # type: ignore[misc]
    """One function's code. A part is one that only other compiled code can call."""

    _is_part = False

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.name.startswith(_WRAPPER) and not function.is_declaration:
                # Unpacking the arguments is much code, and little work.
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        """Just enough to remove reference counting from loops, where it prevents vectorising."""
        module.data_layout = self._codegen._data_layout
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.add_refprune_pass()
        passes.run(module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        module = self._final_module
        is_wrapped = any(function.name.startswith(_WRAPPER) for function in module.functions)
        # A recursive call goes by address, so it needs machine code.
        self._is_part = not is_wrapped and not self._variables(RuntimeLinker.PREFIX)
        if not self._is_part:
            passes, builder = self._codegen._module_pass_manager()
            passes.run(module, builder)

    def _finalize_final_module(self) -> None:
        if not self._is_part:
            super()._finalize_final_module()
            return
        # Numba writes to a function's environment, so that much must exist in memory.
        slots = (f'@"{name}" = common global ptr null' for name in self._variables(_ENVIRONMENT))
        self._codegen._add_module(llvm.parse_assembly("\n".join(slots)))
        self._finalize_dynamic_globals()
        self._finalized = True

    def _variables(self, prefix: str) -> list[str]:
        names = (variable.name for variable in self._final_module.global_variables)
        return [name for name in names if name.startswith(prefix)]
