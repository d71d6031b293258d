"""A recording that was stopped, and went on somewhere else."""

import pytest

import panoloc
from panoloc.errors import RouteError
from panoloc.simulation import Optics, Rig, building, corridor


def spliced(world, optics, *stretches):
    rig, tour = Rig(world, optics), world.tour(0.1)
    return [panoloc.Frame(rig.image(tour[n]), name=str(n)) for each in stretches for n in each]


@pytest.mark.parametrize(
    ("world", "optics", "before", "after"),
    [
        (building(3), Optics("forward"), range(270, 290), range(440, 460)),
        (corridor(1), Optics("equirect", (512, 256)), range(20, 40), range(120, 140)),
    ],
    ids=["forward", "all-round"],
)
def test_no_way_leads_across_a_cut(world, optics, before, after, tmp_path, caplog):
    frames = spliced(world, optics, before, after)
    with panoloc.build(frames, tmp_path / "site.map", thin=True, camera=optics.kind) as site:
        with pytest.raises(RouteError, match="no way leads"):
            panoloc.route(site, 0, len(site) - 1)
        assert site.shape_parts().max() == 1
    assert f"no link for 1 step, first from {before[-1]} to {after[0]};" in caplog.text
    assert f"The first break is at {after[0]};" in caplog.text


def test_a_few_dropped_frames_are_no_cut(tmp_path, caplog):
    frames = spliced(building(3), Optics("forward"), range(255, 270), range(274, 290))
    with panoloc.build(frames, tmp_path / "site.map", thin=True) as site:
        assert panoloc.route(site, 0, len(site) - 1).places
    assert "no link" not in caplog.text
