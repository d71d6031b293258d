"""YAML as people, ROS and OpenCV write it."""

import re
from typing import Any

import yaml

from panoloc.errors import CameraError

# As YAML 1.2 has it. PyYAML follows 1.1, where 045 is octal, and 090, -.5 and 1e-3 are text.
_DECIMAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\Z")


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """PyYAML would drop the first of two like keys."""
        keys = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if isinstance(key, yaml.ScalarNode):
                if key.value.lower() in keys:
                    raise CameraError(f"`{key.value[:40].lower()}` is given twice; delete one")
                keys.add(key.value.lower())
        return super().construct_mapping(node, deep)


def _integer(loader: _Loader, node: yaml.ScalarNode) -> int | str:
    text = loader.construct_scalar(node)
    return int(text) if _DECIMAL.match(text) else text


def _matrix(loader: _Loader, node: yaml.MappingNode) -> dict[Any, Any]:
    return loader.construct_mapping(node)


_Loader.add_implicit_resolver("tag:yaml.org,2002:float", _DECIMAL, list("-+.0123456789"))
_Loader.add_constructor("tag:yaml.org,2002:int", _integer)
_Loader.add_constructor("tag:yaml.org,2002:opencv-matrix", _matrix)


def parse_yaml(text: str) -> object:
    """The one document in `text`, or None if there is none."""
    # OpenCV opens with a directive that is not YAML, and `ros2 topic echo` closes with dashes.
    text = re.sub(r"\A\s*%YAML:.*", "", text).rstrip().removesuffix("\n---")
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise CameraError(f"line {line} is not YAML ({error.problem}); mend it") from None
    except yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError:
        return None  # PyYAML lets the last four out for odd dates, tags and nesting.
