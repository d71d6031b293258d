"""A damaged map gives the same answer or our error; a forged one is refused."""

import collections
import contextlib
import json
import math
import random
import resource
import shutil
import sqlite3
import struct
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from maps.trials import FULL, forge, forge_header, is_refusal, run, sql

import panoloc
from panoloc import maps
from panoloc.errors import MapError, PanolocError
from panoloc.maps.file import LARGEST
from panoloc.maps.header import HeaderFields
from panoloc.maps.keyframes import jpeg_of
from panoloc.maps.summary import Summary


def answers(path, frames):
    """Each query's answer, or None for our error."""
    try:
        site = panoloc.Map.open(path)
    except MapError:
        return None
    locator = panoloc.Locator(site, min_confidence=0)
    queries = [
        lambda: list(site.places()),
        lambda: list(site.all_links()),
        lambda: [(name, places.tolist()) for name, places in site.passes()],
        lambda: site.find("room"),
        lambda: [fact for fact in Summary.of(site).facts() if "bytes" not in fact.item],
        *(lambda n=n: site.view(n).image.tobytes() for n in range(len(site))),
        *(lambda n=n: site.details([n]).tobytes() for n in range(len(site))),
        *(lambda n=n: site.landmarks(n)[1].mean.tobytes() for n in range(len(site))),
        lambda: [page.tobytes() for page in site.edge_pages()],
        *(lambda f=f: locator.locate(f.image) for f in frames),
        lambda: site.check() or "whole",
    ]
    found = {}
    with site:
        for number, query in enumerate(queries):
            with contextlib.suppress(MapError):
                found[number] = query()
    return found


def damaged_copies(data, count):
    chance = random.Random(0)
    for _ in range(count):
        # Most bytes are payload, so as many flips go to SQLite's own bookkeeping.
        page = chance.randrange(0, len(data), 1024)
        for kind, at in (
            ("anywhere", chance.randrange(len(data))),
            ("page header", page + chance.randrange(24) if chance.random() < 0.8 else page % 131),
        ):
            yield kind, data[:at] + bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 :]
        yield "cut", data[: chance.choice((page, chance.randrange(len(data))))]


def test_flips_and_cuts_give_the_same_answer_or_our_error(made, path):
    # Appending and labelling replace records, whose old copies must stay buried.
    panoloc.build(made.west, path, append=True).close()
    maps.label(path, 3, "kitchen")
    frames, seen = made.frames[2::8], collections.Counter()
    right = answers(path, frames)
    assert list(right) == list(range(len(right))) and "whole" in right.values()
    for kind, data in damaged_copies(path.read_bytes(), 1000 if FULL else 15):
        path.write_bytes(data)
        found = answers(path, frames)
        if found is not None:
            assert found == {number: right[number] for number in found}
            assert "whole" not in found.values() or found == right
        seen[kind, "refused" if found is None else "same" if found == right else "partly"] += 1
    print(sorted(seen.items()))
    assert seen["anywhere", "partly"] and not seen["cut", "same"]


@pytest.mark.parametrize("table", LARGEST)
def test_check_notices_a_change_in_any_table(made, path, table):
    shutil.copyfile(made.tour_map if table == "codes" else made.east_map, path)
    sql(path, f"UPDATE {table} SET crc = crc + 1 WHERE id = (SELECT max(id) FROM {table})")
    with pytest.raises(MapError, match=rf"damaged .record \d+ of its {table}"):
        maps.check(path)


@pytest.mark.parametrize("source", ["main.views WHERE id = 4", "other.views WHERE id = 3"])
def test_a_record_from_elsewhere_is_noticed(made, path, source):
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute("ATTACH ? AS other", (str(made.west_map),))
        db.execute(f"REPLACE INTO views SELECT 3, crc, data FROM {source}")
    assert is_refusal(run("info", path, "--check"), "record 3 of its views is altered")


def test_a_newer_format_is_refused_by_name(path):
    sql(path, "PRAGMA user_version = 7")
    sql(path, "CREATE TABLE novelty (x)")
    before = path.read_bytes()
    for words in ("info", path), ("label", path, 0, "hall"):
        assert is_refusal(run(*words), "has format 7, but this panoloc reads format 2; upgrade")
    assert path.read_bytes() == before


def test_other_files_are_refused(path):
    sql(path, "CREATE TRIGGER sneak AFTER INSERT ON places BEGIN DELETE FROM views; END")
    with pytest.raises(MapError, match="tables are not a map's"):
        maps.label(path, 0, "hall")
    for content in b"", b"x,y\n1,2\n" * 200:
        path.write_bytes(content)
        with pytest.raises(MapError, match="not a panoloc map"):
            panoloc.Map.open(path)
    for missing in path.with_name("nothing.map"), path.parent:
        with pytest.raises(MapError, match="no such map"):
            panoloc.Map.open(missing)


def declare(**counts):
    def change(data):
        header = json.loads(data)
        return json.dumps(header | {"counts": header["counts"] | counts}).encode()

    return lambda path: forge(path, "header", 0, change)


def declare_keys(shape, dtype="|i1"):
    return lambda path: forge_header(path, arrays=[["decoy keys", dtype, shape]])


def enlarge_view(data):
    at = len(data) - len(jpeg_of(data)) + 94
    return data[:at] + struct.pack(">2H", 65000, 65000) + data[at + 4 :]


OVERSIZED = {
    "places": (declare(places=10**12), "over 20,000,000 places"),
    "passes": (declare(passes=10**12), "over 20,000,000 places"),
    "absent places": (declare(places=19_000_000, blocks=300_000), "file can hold"),
    "absent passes": (declare(passes=19_000_000), "is missing"),
    "blocks": (declare(blocks=10**9), "header makes no sense"),
    "absent edges": (declare(edges=10**12), "missing"),
    "absent codes": (declare(codes=10**12), "is missing"),
    "array": (declare_keys([10**6, 10**6]), "arrays take over"),
    "dtype": (declare_keys([1], "(100000,100000)f8"), "header makes no sense"),
    "objects": (declare_keys([1], "|O"), "header makes no sense"),
    "arrays": (lambda p: forge_header(p, arrays=[["a", "|i1", [1]]] * 2000), "over 1,024 arrays"),
    "nesting": (lambda p: forge(p, "header", 0, lambda _: b"[" * 10**6), "header makes no sense"),
    "header": (lambda p: sql(p, "UPDATE header SET data = zeroblob(9000000)"), "too large"),
    "label": (lambda p: sql(p, "UPDATE places SET data = zeroblob(70000)"), "too large"),
    "camera": (
        lambda p: forge_header(p, camera={"kind": "panorama", "size": [10**7, 10**6]}),
        "header makes no sense",
    ),
    "parameters": (
        lambda p: forge_header(p, method="hog", parameters={"rows": 10**6}),
        "rows must be a whole number",
    ),
    "flag": (lambda p: forge_header(p, method="fourier", parameters={"rows": True}), "rows|sense"),
    "other keys": (lambda p: forge_header(p, method="hog"), "gives other keys"),
    "import": (lambda p: forge_header(p, method="os.system"), "is not built in"),
    "view": (lambda p: forge(p, "views", 0, enlarge_view), "makes no sense"),
    "block": (
        lambda p: forge(p, "blocks", 0, lambda data: data[:4] + b"\xff\xff\xff\x7f" + data[8:]),
        "keys makes no sense",
    ),
    "pass": (lambda p: forge(p, "passes", 0, lambda _: b"\xff" * 8), "pass makes no sense"),
    "edge": (
        lambda p: forge(p, "edges", 0, lambda data: data[:-4] + struct.pack("<f", math.nan)),
        "makes no sense",
    ),
}


def open_under_a_cap(path, words):
    # This process may have reserved much already; a command of its own stays under 2 GB.
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + 2**29,) * 2)
    with pytest.raises(PanolocError, match=words):
        panoloc.Map.open(path).check()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("case", OVERSIZED)
def test_what_a_map_declares_is_bounded(path, case):
    change, words = OVERSIZED[case]
    change(path)
    ended = run(open_under_a_cap, path, words)
    assert ended.code == 0, ended.err


def test_keys_that_are_not_finite_are_refused(made, path):
    panoloc.build(made.east, path, method="fourier", overwrite=True).close()
    forge(path, "blocks", 0, lambda data: data[:48] + b"\xff" * (len(data) - 48))
    with pytest.raises(MapError, match="not finite"):
        panoloc.Locator(panoloc.Map.open(path)).locate(made.frames[0].image)


def use(path, image):
    """Raises nothing but our errors, whatever the file holds."""
    with contextlib.suppress(PanolocError), maps.StoredMap.open(path) as stored:
        list(Summary.of(stored).facts())
    with contextlib.suppress(PanolocError), panoloc.Map.open(path) as site:
        site.check()
        panoloc.Locator(site, min_confidence=0).locate(image)


@given(st.sampled_from(sorted(LARGEST)), st.integers(0, 200), st.integers(0, 8), st.binary())
def test_any_record_with_the_right_checksum_is_survived(made, table, at, cut, patch):
    path = made.east_map.with_name("forged.map")
    path.write_bytes((made.tour_map if table == "codes" else made.east_map).read_bytes())
    forge(path, table, 0, lambda data: data[:at] + patch + data[at + cut :])
    use(path, made.frames[0].image)


@given(
    st.sampled_from(HeaderFields.__struct_fields__),
    st.recursive(st.none() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=4),
)
def test_any_header_is_survived(made, field, value):
    path = made.east_map.with_name("forged.map")
    path.write_bytes(made.east_map.read_bytes())
    forge_header(path, **{field: value})
    use(path, made.frames[0].image)
