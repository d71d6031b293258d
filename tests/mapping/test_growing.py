"""Thinning, loops, appending, merging and exploring."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

import panoloc
from panoloc.errors import MapError, SourceError
from panoloc.maps import Kind
from panoloc.simulation import CHANGED, Optics, Rig, building


def unposed(frames):
    return [replace(frame, pose=None) for frame in frames]


def joins(site):
    return np.array([(a, link.to) for a, links in enumerate(site.all_links()) for link in links])


def parts(site):
    starts, ends = joins(site).T
    return connected_components(coo_matrix((starts + 1, (starts, ends)), (len(site),) * 2))[0]


def longest_link(site, frames):
    where = {frame.name: frame.pose[:2] for frame in frames}
    spots = np.array([where[place.frame] for place in site.places()])
    return np.linalg.norm(np.subtract(*spots[joins(site).T]), axis=1).max()


def test_a_recording_is_thinned_and_its_loops_closed_the_same_way_each_time(drive, tmp_path):
    frames = unposed(drive.frames[:1] * 10 + drive.frames)
    for name in "a.map", "b.map":
        with panoloc.build(frames, tmp_path / name, thin=True) as site:
            assert 50 < len(site) < 120
            assert longest_link(site, drive.frames) < 1
            assert sum(b - a > 10 for a, b in joins(site)) >= 4
    assert (tmp_path / "a.map").read_bytes() == (tmp_path / "b.map").read_bytes()


@pytest.mark.parametrize("spacing", [0.3, 1.0])
def test_look_alike_corridors_are_not_joined(tmp_path, spacing):
    world = building(seed=3)
    halls = [world.rooms[f"{name} corridor"] for name in ("west", "middle", "east")]
    poses = [
        panoloc.Pose(hall.centre[0], y, np.pi / 2)
        for hall in halls
        for y in np.arange(hall.y0 + 0.5, hall.y1 - 0.5, spacing)
    ]
    frames = list(Rig(world).frames(poses))
    with panoloc.build(unposed(frames), tmp_path / "site.map") as site:
        third = len(site) // 3
        across = [(a, b) for a, b in joins(site) if a // third != b // third and abs(a - b) > 1]
    assert across == []


@pytest.mark.parametrize("prepare", [unposed, list])
def test_appending_adds_new_ground_and_nothing_known(drive, tmp_path, prepare):
    path, frames = tmp_path / "site.map", prepare(drive.frames)
    sizes = []
    for part in frames[:100], frames[70:], frames[70:], frames[21:150]:
        with panoloc.build(part, path, thin=True, append=True) as site:
            sizes.append(len(site))
            assert parts(site) == 1
            assert longest_link(site, drive.frames) < 1
            names = [name for name, _ in site.passes()]
    assert sizes[0] < sizes[1] == sizes[2]
    assert sizes[3] <= sizes[2] + 3
    assert len(set(names)) == 4


def test_another_day_is_joined_once(drive, tmp_path):
    night = unposed(Rig(drive.world, None, CHANGED).frames(f.pose for f in drive.frames[:80:2]))
    panoloc.build(unposed(drive.frames[:80:2]), tmp_path / "site.map").close()
    with panoloc.build(night, tmp_path / "site.map", append=True) as site:
        size = len(site)
        assert parts(site) == 1
    with panoloc.build(night, tmp_path / "site.map", append=True) as site:
        assert len(site) == size


@pytest.mark.parametrize("method", ["edges", "fourier"])
def test_appending_changes_no_old_place(drive, tmp_path, method):
    with panoloc.build(drive.frames[:60:2], tmp_path / "site.map", method=method) as old:
        before = list(old.places()), old.details(range(30)), old.index.keys(np.arange(30))
    with panoloc.build(drive.frames[40:120:2], tmp_path / "site.map", append=True) as new:
        assert 30 < len(new) <= 60
        assert list(new.places())[:30] == before[0]
        assert np.array_equal(new.details(range(30)), before[1])
        assert np.array_equal(new.index.keys(np.arange(30)), before[2])


@pytest.mark.parametrize("prepare", [unposed, list])
def test_merged_maps_are_one_graph(drive, tmp_path, prepare):
    for name, part in ("a.map", drive.frames[:100:2]), ("b.map", drive.frames[71::2]):
        panoloc.build(prepare(part), tmp_path / name).close()
    with panoloc.merge([tmp_path / "a.map", tmp_path / "b.map"], tmp_path / "both.map") as site:
        site.check()
        assert 90 < len(site) < 106
        assert (parts(site), len(site.passes())) == (1, 2)
        assert longest_link(site, drive.frames) < 1
        fix = panoloc.Locator(site).locate(drive.frames[180])
        assert site.place(fix.place).frame in {f.name for f in drive.frames[177:184]}


def test_maps_that_do_not_fit_are_refused(drive, floor, tmp_path):
    shifted = [replace(f, pose=f.pose._replace(x=f.pose.x + 30)) for f in floor.frames]
    overlaid = [
        replace(f, pose=p.pose) for f, p in zip(drive.frames[::9], floor.frames, strict=False)
    ]
    others = {
        "its method is fourier": (floor.frames, "fourier"),
        "30.0 m from where the map has them": (shifted, "edges"),
        "shows something else": (overlaid, "edges"),
    }
    for reason, (frames, method) in others.items():
        panoloc.build(frames, tmp_path / "other.map", method=method, overwrite=True).close()
        with pytest.raises(MapError, match=reason):
            panoloc.merge([floor.site.path, tmp_path / "other.map"], tmp_path / "both.map")
    assert [file.name for file in tmp_path.iterdir()] == ["other.map"]


def test_a_robot_maps_as_it_explores(drive, tmp_path):
    with panoloc.Mapper(tmp_path / "site.map") as mapper:
        for count, frame in enumerate(unposed(drive.frames[:150]), 1):
            mapper.add(frame)
            if count % 50 == 0:
                mapper.save()
                with mapper.open() as site:
                    assert panoloc.Locator(site).locate(frame).place is not None
    with mapper.open() as site:
        assert (parts(site), len(site.passes())) == (1, 1)
        assert longest_link(site, drive.frames) < 1


def test_ctrl_c_keeps_what_was_read(floor, tmp_path, caplog):
    def frames():
        yield from floor.frames + floor.queries[:4]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        panoloc.build(frames(), tmp_path / "site.map")
    with panoloc.Map.open(tmp_path / "site.map") as site:
        assert len(site) == 16
    assert "append=True" in caplog.text


def test_a_drive_that_fails_never_replaces_a_map(floor, tmp_path, caplog):
    path = tmp_path / "site.map"
    panoloc.build(floor.frames, path).close()
    before = path.read_bytes()
    with pytest.raises(OSError), panoloc.Mapper(path, overwrite=True, camera="panorama") as mapper:
        mapper.add(floor.frames[0])
        raise OSError("the camera was unplugged")
    assert path.read_bytes() == before and "site-part.map holds" in caplog.text
    with panoloc.Map.open(tmp_path / "site-part.map") as part:
        assert len(part) == 1


def test_thinning_and_appending_lose_no_label(drive, tmp_path):
    def labelled(prefix):
        frames = drive.frames[:40]
        return [replace(f, label=f"{prefix}{n}" * (10 < n < 14)) for n, f in enumerate(frames)]

    path, sizes = tmp_path / "site.map", []
    for prefix in "abb":
        with panoloc.build(labelled(prefix), path, thin=True, append=True) as site:
            sizes.append(len(site))
            labels = set(site.place_table().labels)
    assert labels == {f"{prefix}{n}" for prefix in "ab" for n in (11, 12, 13)}
    assert sizes[0] < 30 and sizes[1] == sizes[2] <= sizes[0] + 3


def test_a_label_on_one_spot_does_not_move_to_a_known_place(floor, tmp_path):
    panoloc.build(floor.frames, tmp_path / "grid.map").close()
    with panoloc.build(floor.queries, tmp_path / "more.map") as more:
        panoloc.label(more, 3, "dock")
        with panoloc.merge([tmp_path / "grid.map", more], tmp_path / "both.map") as both:
            assert [both.place(n).pose for n in both.find("dock")] == [floor.queries[3].pose]
            assert len(both) < 24


def test_a_forward_pass_in_other_light_is_linked_all_along(drive, tmp_path):
    poses, path = [frame.pose for frame in drive.frames[:180:3]], tmp_path / "site.map"
    day = unposed(Rig(drive.world, Optics("forward")).frames(poses))
    panoloc.build(day, path, camera="forward").close()
    rng, night = np.random.default_rng(0), []
    for frame in unposed(Rig(drive.world, Optics("forward"), CHANGED).frames(poses)):
        noisy = frame.image / 2 + rng.normal(60, 22, frame.image.shape)
        night.append(replace(frame, image=noisy.clip(0, 255).astype(np.uint8)))
    with panoloc.build(night, path, append=True) as site:
        assert ((joins(site) < 60).sum(axis=1) == 1).sum() > 30
        assert panoloc.route(site, 65, 59).places[-1] == 59
        assert longest_link(site, Rig(drive.world).frames(poses)) < 1.5


def test_going_on_in_the_open_closes_no_loop(floor, tmp_path):
    line = [panoloc.Pose(0.2 * n, 1) for n in range(17)]
    for name, poses in ("on", line), ("back", line + line[-2::-1]):
        with panoloc.build(unposed(floor.rig.frames(poses)), tmp_path / name) as site:
            closures = site.graph.edges["kind"] == Kind.LOOP_CLOSURE
        assert closures.any() == (name == "back")


def test_blank_frames_and_nan_poses(floor, tmp_path):
    blank = replace(floor.frames[0], image=floor.frames[0].image * 0)
    with panoloc.build([blank, *floor.frames[:3]], tmp_path / "a.map", camera="panorama") as site:
        assert len(site) == 3
    with pytest.raises(SourceError, match="no usable image"):
        panoloc.build([blank], tmp_path / "b.map", camera="panorama")
    with pytest.raises(SourceError, match="not a number"):
        panoloc.build([replace(floor.frames[0], pose=panoloc.Pose(np.nan, 0))], tmp_path / "b.map")


def test_another_floor_in_the_same_style_is_not_joined(tmp_path, caplog):
    for seed in 0, 50:
        world = building(seed)
        images = [frame.image for frame in Rig(world).frames(world.tour(0.4)[:200])]
        site = panoloc.build(images, tmp_path / "site.map", append=True)
        site.close()
    with panoloc.Map.open(site.path) as site:
        assert len(site) == 400
        assert not ((joins(site) < 200).sum(axis=1) == 1).any()
    assert "shares no place" in caplog.text
