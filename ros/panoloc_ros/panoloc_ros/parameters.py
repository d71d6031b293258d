"""The node's parameters. All are read once, at the start."""

import os

from rcl_interfaces.msg import ParameterDescriptor

_OWN = {
    "map": "",
    "program": "panoloc",
    "compressed": False,
    "drive": False,
    "stamped": False,
}
# Options of `panoloc serve`, which checks them and knows their defaults.
_PASSED_ON = (
    *("max_speed", "max_turn_rate", "timeout", "min_confidence", "map_frame", "base_frame"),
    *("camera", "camera_x", "camera_y", "camera_height", "forward_deg"),
)
_SWITCHES = {
    "mirrored": ("--not-mirrored", "--mirrored"),
    "publish_tf": ("--no-publish-tf", "--publish-tf"),
}


class ParameterError(Exception):
    pass


def read(node):
    """The relay's own parameters, and the command that starts panoloc."""

    def given(name, default=None):
        anything = ParameterDescriptor(read_only=True, dynamic_typing=True)
        return node.declare_parameter(name, default, anything).value

    def checked(name, value, kind):
        if not isinstance(value, kind):
            wanted = "true or false" if kind is bool else "text"
            raise ParameterError(f"the parameter {name} must be {wanted}, not {value!r}")
        return value

    own = {name: checked(name, given(name, usual), type(usual)) for name, usual in _OWN.items()}
    if not own["map"]:
        raise ParameterError("no map is named; pass --ros-args -p map:=site.map")
    program, site = (os.path.expanduser(own[name]) for name in ("program", "map"))  # noqa: PTH111
    command = [program, "serve", "--ros"]
    for name in _PASSED_ON:
        if (value := given(name)) is not None:
            command.append(f"--{name.replace('_', '-')}={value}")
    for name, flags in _SWITCHES.items():
        if (value := given(name)) is not None:
            command.append(flags[checked(name, value, bool)])
    return own, [*command, "--", site]
