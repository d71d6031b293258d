"""Whatever happens to a writer, the file is the old map or a whole newer one."""

import collections
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from maps.trials import (
    FULL,
    KEPT,
    Child,
    beside,
    is_refusal,
    limit_files,
    records,
    run,
    without_rights,
)

import panoloc
from panoloc import maps
from panoloc.errors import MapError
from panoloc.maps.journal import journal_of

JOBS = ("build", "overwrite", "append", "merge", "label")


def command(job, made, path):
    """Also puts `path` as it is before the job."""
    if job == "build":
        path.unlink(missing_ok=True)
    else:
        shutil.copyfile(made.east_map, path)
    return {
        "build": ("build", made.west, "-o", path),
        "overwrite": ("build", made.west, "-o", path, "--overwrite"),
        "append": ("build", made.west, "-o", path, "--append"),
        "merge": ("merge", path, made.west_map, "-o", path, "--overwrite"),
        "label": ("label", path, 3, "kitchen"),
    }[job]


def timed(child, path, earlier):
    """When a draft or a journal first shows up, in seconds; the child runs on."""
    start = time.monotonic()
    while child.is_running() and beside(path) <= earlier:
        time.sleep(0.0001)
    return time.monotonic() - start


@pytest.mark.parametrize("job", JOBS)
def test_a_kill_leaves_the_old_map_or_the_new(job, made, path):
    words, old = command(job, made, path), records(path)
    child, start = Child(*words), time.monotonic()
    quiet = timed(child, path, set())
    assert child.wait().code == 0
    whole, chance, seen = time.monotonic() - start, random.Random(0), collections.Counter()
    new = records(path)
    assert new != old
    while seen["old"] + seen["new"] < (40 if FULL else 1):
        child, earlier = Child(*command(job, made, path)), beside(path)
        # Writing is brief, so every other kill is aimed at it.
        if (seen["old"] + seen["new"]) % 2 == 0:
            timed(child, path, earlier)
            time.sleep(chance.uniform(0, whole - quiet) * chance.random())
        else:
            time.sleep(chance.uniform(0, whole))
        killed = child.wait(signal.SIGKILL).code == -signal.SIGKILL
        seen["left a draft or journal"] += bool(beside(path) - earlier)
        found = records(path)
        assert found in (old, new)
        if killed:
            seen["old" if found == old else "new"] += 1
        else:
            whole, quiet = (each * (0.9 if FULL else 0.5) for each in (whole, quiet))
    print(job, dict(seen))
    assert run(*command(job, made, path)).code == 0
    assert records(path) == new
    assert not beside(path)


@pytest.mark.parametrize("job", JOBS)
def test_a_write_that_fails_changes_nothing(job, made, path):
    old = None if job == "build" else records(made.east_map)
    # While views are spooled, while a merge's draft or a label's journal is written.
    most = 2000 if job == "label" else path.stat().st_size
    for size in random.Random(0).sample(range(1000, most - 1), 20 if FULL else 1):
        ended = run(*command(job, made, path), before=limit_files(size))
        assert is_refusal(ended, ""), ended
        assert records(path) == old
        assert not beside(path)


def fill_a_real_disk(folder, made):
    """Every job on a small disk, with more and more room. Runs in a mount namespace of its own."""
    path, filler = folder / "site.map", folder / "filler"
    for job in JOBS:
        words, old = command(job, made, path), records(path)
        assert run(*words).code == 0
        new = records(path)
        for refused, free in enumerate(range(0, 2**20, 4096)):
            words = command(job, made, path)
            filler.write_bytes(bytes(max(0, shutil.disk_usage(folder).free - free)))
            ended = run(*words)
            assert records(path) == (new if ended.code == 0 else old)
            filler.unlink()
            assert not beside(path)
            if ended.code == 0:
                print(job, "refused", refused, "times")
                break
            assert is_refusal(ended, "space"), ended
        assert refused and ended.code == 0
    subprocess.run(["mount", "-o", "remount,ro", folder], check=True)
    assert records(path) == new
    assert run("locate", path, made.east).code == 0
    assert is_refusal(run("label", path, 0, "hall"), "read-only")


@pytest.mark.skipif(not FULL, reason="mounts a disk; set PANOLOC_FULL=1")
def test_a_real_disk_that_is_full_or_read_only(made, tmp_path):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("needs a mount namespace")
    places = {name: str(value) for name, value in vars(made).items() if name != "frames"}
    script = f"""
import subprocess, types, pathlib, panoloc
from maps.test_survival import fill_a_real_disk
folder, made = pathlib.Path({str(tmp_path)!r}), types.SimpleNamespace(**{places!r})
subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", folder], check=True)
panoloc.build(made.east, folder / "site.map").close()
fill_a_real_disk(folder, made)
"""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    subprocess.run(["unshare", "-rm", sys.executable, "-c", script], env=environment, check=True)


def grow(path):
    with maps.edit(path) as site:
        for number in range(len(site)):
            site.set_label(number, "half written " * 70)


def crash(path):
    """Kill a writer when it has written part of its pages."""
    before = path.read_bytes()
    ended = run(grow, path, before=limit_files(len(before) + 2048, fatal=True))
    assert ended.code == -signal.SIGXFSZ
    assert journal_of(path).exists() and path.read_bytes()[: len(before)] != before


def test_a_reader_undoes_a_crashed_writers_work(made, path):
    with panoloc.Map.open(path) as opened_before:
        crash(path)
        assert opened_before.place(3).label == "room"
    crash(path)
    assert records(path) == records(made.east_map)
    assert not beside(path)


@pytest.mark.parametrize("deleted", [False, True])
def test_a_journal_is_not_replayed_into_a_new_map(made, path, deleted):
    crash(path)
    if deleted:
        path.unlink()
    panoloc.build(made.west, path, overwrite=not deleted).close()
    assert not beside(path)
    assert records(path) == records(made.west_map)


@pytest.mark.parametrize("backup", ["east_map", "west_map"])
def test_a_journal_is_not_replayed_into_a_restored_backup(made, path, backup):
    maps.label(path, 0, "since the backup")
    crash(path)
    shutil.copyfile(getattr(made, backup), path)
    for words in ("info", path), ("label", path, 1, "hall"):
        assert is_refusal(run(*words), "site.map-journal is left from a crash")
    assert path.read_bytes() == getattr(made, backup).read_bytes()
    journal_of(path).unlink()
    maps.check(path)


def test_a_journal_that_passes_for_the_maps_own_does_no_silent_harm(made, path):
    crash(path)
    other = shutil.copyfile(made.west_map, path.with_name("other.map"))
    maps.label(other, 0, "changed once, as the crashed one was")
    other.replace(path)
    with pytest.raises(MapError, match="damaged"):
        maps.check(path)


@pytest.fixture
def public(made):
    """A map in a folder that anyone may enter."""
    with tempfile.TemporaryDirectory() as folder:
        yield shutil.copyfile(made.east_map, Path(folder, "site.map"))


def locate_and_fail_to_label(path, image):
    with panoloc.Map.open(path) as site:
        site.check()
        assert panoloc.Locator(site).locate(image).place == 4
    with pytest.raises(MapError, match="read-only"):
        maps.label(path, 0, "hall")


@pytest.mark.parametrize("old", [False, True], ids=["today's format", "format 1"])
def test_a_read_only_map_answers_and_refuses_changes(made, public, old):
    image = made.frames[4].image
    if old:
        shutil.copyfile(KEPT / "format-1/panorama.edges.map", public)
        image = list(panoloc.read(KEPT / "format-1/panorama"))[4].image
    ended = run(locate_and_fail_to_label, public, image, before=without_rights(public))
    assert ended.code == 0, ended.err


def fail_to_open(path):
    with pytest.raises(MapError, match="copy it, and any -journal file"):
        panoloc.Map.open(path)


def test_a_crashed_map_that_cannot_be_mended_says_how(public):
    crash(public)
    ended = run(fail_to_open, public, before=without_rights(public))
    assert ended.code == 0, ended.err


def interrupt_at_the_ninth():
    from panoloc.cli import build

    def progress(items, task, total):
        for count, item in enumerate(items):
            if task == "Reading" and count == 8:
                signal.raise_signal(signal.SIGINT)
            yield item

    build.show_progress = progress


@pytest.mark.parametrize("append", [False, True])
def test_ctrl_c_keeps_what_was_read_and_says_how_to_go_on(made, path, append):
    words = command("append" if append else "build", made, path)
    ended = run(*words, before=interrupt_at_the_ninth)
    assert "--append" in ended.err and "Traceback" not in ended.err
    with panoloc.Map.open(path) as site:
        assert site.place(len(site) - 1).frame == made.frames[13].name
    assert run("build", made.west, "-o", path, "--append").code == 0
    with panoloc.Map.open(path) as site:
        assert site.place(len(site) - 1).frame == made.frames[15].name


def test_a_failure_in_an_edit_changes_nothing(made, path):
    with pytest.raises(KeyboardInterrupt), maps.edit(path) as site:
        site.set_label(0, "hall")
        assert site.place(0).label == "hall"
        raise KeyboardInterrupt
    assert path.read_bytes() == made.east_map.read_bytes()


def test_nothing_is_overwritten_unasked(made, path):
    assert is_refusal(run("build", made.west, "-o", path), "--overwrite")
    notes = path.with_name("notes.txt")
    notes.write_text("a day's notes\n" * 100)
    assert is_refusal(run("build", made.west, "-o", notes, "--append"), "not a panoloc map")
    assert is_refusal(run("label", notes, 0, "hall"), "not a panoloc map")
    assert is_refusal(run("build", made.west, "-o", notes, "--overwrite"), "is not a map")
    assert is_refusal(run("merge", path, path, "-o", notes, "--overwrite"), "is not a map")
    assert notes.read_text() == "a day's notes\n" * 100
    assert path.read_bytes() == made.east_map.read_bytes()
    # An empty file, as from `mktemp`, has nothing to lose; nor has a map that was cut short.
    for content in b"", path.read_bytes()[:3000]:
        notes.write_bytes(content)
        panoloc.build(made.west, notes, overwrite=True).close()
        assert records(notes) == records(made.west_map)


def test_a_linked_map_with_an_odd_name_is_replaced_where_it_lies(made, path):
    real = path.rename(path.with_name("a b?#%20[é].map"))
    path.symlink_to(real)
    panoloc.build(made.west, path, overwrite=True).close()
    assert path.is_symlink() and records(real) == records(made.west_map)
