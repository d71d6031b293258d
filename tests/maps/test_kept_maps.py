"""Maps made by earlier versions go on working, and the format is as its page says."""

import math
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from maps.trials import KEPT

import panoloc
from panoloc import maps
from panoloc.geometry import wrap
from panoloc.maps.file import LARGEST
from panoloc.maps.header import Coordinates, Counts, HeaderFields
from panoloc.methods import METHODS

NEWEST = max(KEPT.glob("format-*"))
PAGE = Path(__file__).parents[2] / "docs" / "map-format.md"


def every_map(model=()):
    return [
        pytest.param(p, id=f"{p.parent.name}/{p.stem}", marks=model if "dinov2" in p.name else ())
        for p in sorted(KEPT.glob("*/*.map"))
    ]


def test_each_method_has_a_map():
    assert all((NEWEST / f"panorama.{name}.map").exists() for name in METHODS)


@pytest.mark.parametrize("kept", every_map())
def test_it_is_whole(kept):
    maps.check(kept)
    with maps.StoredMap.open(kept) as site:
        assert site.find("café") == [2] and site.place(2).frame == "00002.png"
        assert site.place(2).pose == pytest.approx((0.8, 0, 0), abs=1e-3)
        assert {1, 3} <= {link.to for link in site.links(2)}
        assert site.passes()[0].places.tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("kept", every_map(model=pytest.mark.model))
def test_it_answers_and_takes_more(kept, tmp_path):
    images = kept.with_name(kept.name.partition(".")[0])
    with panoloc.Map.open(kept) as site:
        locator = panoloc.Locator(site, min_confidence=0)
        for number, frame in enumerate(panoloc.read(images)):
            # An image must still be described as it was then.
            now = site.method.describe(site.camera.view(frame.image))
            then = site.index.keys(np.array([number]))[0].astype(float)
            assert np.linalg.norm(now.key - then) < 0.05 * np.linalg.norm(then)
            turn = site.camera.extent.wraps / 4
            fix = locator.locate(np.roll(frame.image, round(turn * frame.image.shape[1]), axis=1))
            assert fix.place == number
            assert fix.pose.distance_to(site.place(number).pose) < 0.05
            assert abs(wrap(fix.relative_yaw - turn * math.tau)) < 0.1
    with panoloc.build(images, shutil.copy(kept, tmp_path), append=True) as site:
        site.check()
        assert len(site.passes()) == 2


def test_the_page_names_every_table_and_field():
    text = PAGE.read_text(encoding="utf-8")
    fields = [
        name for kind in (HeaderFields, Counts, Coordinates) for name in kind.__struct_fields__
    ]
    assert [name for name in (*LARGEST, *fields) if f"`{name}`" not in text] == []


def test_the_pages_reader_reads_a_map(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    names = {}
    exec(re.search("```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.S)[1], names)
    with maps.StoredMap.open(path) as site:
        assert names["label"] == site.place(0).label == "room"
        assert (names["x"], names["y"], names["yaw"]) == site.place(0).pose
        drivable = [end for start, end, _, drives, *_ in names["edges"] if start == 0 and drives]
        assert drivable and set(drivable) <= {link.to for link in site.links(0)}
        assert len(names["edges"]) == site.header.counts.edges
