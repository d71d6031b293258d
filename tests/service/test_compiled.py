"""Kernels are compiled once, and no state of the disk stops them."""

import logging

import numba
import numpy as np
import pytest

from panoloc.compiled import cache, compiled

SOURCE = """
@compiled
def scaled(value):
    return GAIN * value

@compiled
def total(values):
    sums = np.zeros(1)
    for value in values:
        sums[0] += scaled(max(value, 0.0))
    return sums[0]
"""
VALUES = np.array([1.0, -5.0, 2.0])


def kernel(gain=2):
    """As a new process would find it."""
    module = {"__name__": __name__, "compiled": compiled, "np": np, "GAIN": gain}
    exec(SOURCE, module)
    return module["total"]


def compiles(gain=2):
    total = kernel(gain)
    assert total(VALUES) == 3 * gain
    return sum(total.stats.cache_misses.values())


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cache.Cache, "unsaved", 0)
    return tmp_path / "panoloc"


def test_a_kernel_is_compiled_again_only_when_something_that_it_uses_changes():
    assert [compiles(), compiles(), compiles(gain=3), compiles()] == [1, 0, 1, 0]


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda data: data[:-9], lambda data: data[:99].ljust(len(data), b"\0")],
)
def test_a_damaged_cache_is_mended(folder, damage):
    compiles()
    (file,) = folder.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert [compiles(), compiles()] == [1, 0]


def test_with_nowhere_to_write_it_reads_what_is_there_and_warns_once(monkeypatch, caplog):
    compiles()
    monkeypatch.setattr(cache, "_write", lambda *_: False)
    with caplog.at_level(logging.WARNING):
        assert [compiles(), compiles(gain=4), compiles(gain=4)] == [0, 1, 1]
    assert caplog.text.count("No folder can be written") == 1


def test_the_next_folder_is_used_if_the_first_cannot_be(folder, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr(cache, "folders", lambda: [tmp_path / "file" / "cache", folder])
    assert [compiles(), compiles()] == [1, 0]


def test_a_read_only_array_needs_no_code_of_its_own():
    total = kernel()
    fixed = np.frombuffer(VALUES.tobytes())
    assert [total(fixed), total(VALUES), total(fixed)] == [6, 6, 6]
    assert len(total.signatures) == 1


def test_the_host_programs_own_numba_code_still_runs():
    compiles(gain=5)
    own = numba.njit(lambda values: np.zeros(1)[0] + max(values[0], 0.0))
    assert own(VALUES) == 1
