"""Fuzz the map reader: pip install atheris; python tests/maps/fuzz.py -max_total_time=300

An input picks a kept map, and alters its bytes, one record, or one value of its header. Records
get the right checksum, so that the code behind it is reached. Only our errors may come out.
"""

import contextlib
import inspect
import json
import sys
import tempfile
from pathlib import Path

import atheris

import panoloc
from panoloc import maps
from panoloc.maps.file import LARGEST, MapFile
from panoloc.maps.format1 import OldFile
from panoloc.maps.summary import Summary
from panoloc.report.map_page import write_map_report

KEPT = [p for p in sorted(Path(__file__).parent.glob("kept/*/*.map")) if "dinov2" not in p.name]
IMAGES = {p: next(iter(panoloc.read(p.with_name(p.name.partition(".")[0])))).image for p in KEPT}
VALUES = [
    None,
    True,
    "",
    "edges",
    "<f8",
    ">f4",
    "<f2",
    "|b1",
    "|u1",
    "<i4",
    [],
    {},
    [0],
    -1,
    0,
    1,
    2,
]
VALUES += [64, 10**9, 10**400, 0.5, 1e-300, 1e300, float("nan"), float("inf")]


def spliced(data, choose):
    data = bytearray(data)
    for _ in range(choose.ConsumeIntInRange(1, 4)):
        at = choose.ConsumeIntInRange(0, len(data) if choose.ConsumeBool() else 40)
        patch = choose.ConsumeBytes(choose.ConsumeIntInRange(0, 8))
        data[at : at + (len(patch) if choose.ConsumeIntInRange(0, 7) else 17)] = patch
    return bytes(data)


def slots(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def alter(path, choose):
    kind = choose.PickValueInList(["bytes", "record", "value"])
    if kind == "bytes":
        path.write_bytes(spliced(path.read_bytes(), choose))
        return
    with contextlib.closing(MapFile.open(path, "rw")) as file:
        file.largest = LARGEST | OldFile.largest
        header = json.loads(file.get("header", [0])[0])
        file.salt = header["salt"]
        if kind == "value":
            holder, key = choose.PickValueInList(list(slots(header)))
            holder[key] = choose.PickValueInList(VALUES)
            file.put("header", 0, json.dumps(header).encode())
            return
        table, number = (
            choose.PickValueInList(list(LARGEST | OldFile.largest)),
            choose.ConsumeIntInRange(0, 3),
        )
        with contextlib.suppress(panoloc.PanolocError):
            file.put(table, number, spliced(file.get(table, [number])[0], choose))


def try_one(data):
    choose = atheris.FuzzedDataProvider(data)
    kept = choose.PickValueInList(KEPT)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "fuzzed.map")
        path.write_bytes(kept.read_bytes())
        alter(path, choose)
        with contextlib.suppress(panoloc.PanolocError):
            maps.check(path)
        with contextlib.suppress(panoloc.PanolocError), maps.StoredMap.open(path) as stored:
            write_map_report(Summary.of(stored), path.with_suffix(".html"))
        with contextlib.suppress(panoloc.PanolocError), maps.Map.open(path) as site:
            panoloc.Locator(site, min_confidence=0).locate(IMAGES[kept])
        with contextlib.suppress(panoloc.PanolocError):
            maps.label(path, 1, "hall")


def instrument():
    """The reader's own functions. Numba can't compile instrumented ones."""
    for name in (
        "file",
        "header",
        "map",
        "stored",
        "edges",
        "format1",
        "graph",
        "index",
        "records",
        "summary",
    ):
        module = sys.modules[f"panoloc.maps.{name}"]
        for holder in module, *(each for each in vars(module).values() if inspect.isclass(each)):
            for member in vars(holder).values():
                function = getattr(member, "__func__", member)
                if inspect.isfunction(function) and function.__module__ == module.__name__:
                    atheris.instrument_func(function)


if __name__ == "__main__":
    instrument()
    atheris.Setup(sys.argv, try_one)
    atheris.Fuzz()
