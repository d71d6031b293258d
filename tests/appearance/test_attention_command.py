import csv
import io
import re

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from panoloc.appearance.sampling import Prior
from panoloc.appearance.sampling_search import rank_windows
from panoloc.cli import make_app
from panoloc.errors import PanolocError
from panoloc.report.papers import ranked_windows


@pytest.fixture
def folder(tmp_path):
    """Images of 96x64 that vary most at the bottom right, and a little at the top left."""
    random, folder = np.random.default_rng(0), tmp_path / "<b>tour"
    folder.mkdir()
    for number in range(6):
        image = np.full((64, 96), 100, np.uint8)
        image[48:, 80:] = random.integers(0, 256, (16, 16))
        image[:16, :16] = random.integers(90, 110, (16, 16))
        Image.fromarray(image).save(folder / f"{number}.png")
    return folder


def run(*arguments):
    return CliRunner().invoke(make_app(), ["attention", *map(str, arguments)])


def corners(*arguments):
    result = run(*arguments)
    assert result.exit_code == 0, result.exception
    return [
        (int(row["top"]), int(row["left"])) for row in csv.DictReader(io.StringIO(result.stdout))
    ]


def test_windows_come_best_first(folder):
    ranked = corners(folder)
    assert (len(ranked), ranked[:2]) == (24, [(48, 80), (0, 0)])
    assert corners(folder, "--resize", "48x32", "--window", "16x8", "--count", 1) == [(24, 32)]


def test_a_mask_hides_the_best_window(folder, tmp_path):
    mask = np.full((64, 96), 255, np.uint8)
    mask[32:] = 0
    Image.fromarray(mask).save(tmp_path / "mask.png")
    ranked = corners(folder, "--mask", tmp_path / "mask.png")
    assert (len(ranked), ranked[0]) == (12, (0, 0))


def test_the_report_is_written_once_and_keeps_names_as_text(folder, tmp_path):
    report = tmp_path / "r.html"
    corners(folder, "--report", report)
    text = report.read_text(encoding="utf-8")
    assert text.count("<svg") == 4
    assert "&lt;b&gt;tour" in text
    assert "--overwrite" in str(run(folder, "--report", report).exception)


def rms_errors(folder, report, *options):
    """Of the mean image, then of each reconstruction."""
    assert corners(folder, "--report", report, *options) == corners(folder)
    cells = re.findall(r"<td>([\d.]+)</td>", report.read_text(encoding="utf-8"))
    return [float(cell) for cell in cells]


def test_the_report_rebuilds_images_that_it_was_not_fitted_to(folder, tmp_path):
    images = np.array([Image.open(folder / f"{number}.png") for number in range(6)], float)
    mean, *rebuilt = rms_errors(folder, tmp_path / "held.html")
    assert mean == pytest.approx(np.sqrt(np.square(images[:5].mean(0) - images[5]).mean()), abs=0.1)
    # The images are noise, so only one that is in the prior can be rebuilt.
    assert min(rebuilt) > 0.8 * mean
    mean, *rebuilt = rms_errors(folder, tmp_path / "seen.html", "--unseen", folder / "5.png")
    assert max(rebuilt) < 0.1 * mean


def test_two_images_leave_none_to_test_on(folder, tmp_path):
    corners(folder, "--frames", 2, "--report", tmp_path / "r.html")
    assert "Too few images" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_no_number_is_drawn_over_the_windows(folder):
    prior = Prior.fit(np.asarray(Image.open(path)) for path in folder.iterdir())
    image, ranks, *_ = ranked_windows(prior, rank_windows(prior, 16, 3)).axes
    assert (len(image.patches), len(image.texts)) == (3, 0)
    assert not any(outline.get_fill() for outline in image.patches)
    assert (ranks.texts[0].get_text(), ranks.texts[0].get_position()) == ("1", (87.5, 55.5))


def test_mistakes_are_named(folder, caplog):
    assert run(folder, "--window", "4x").exit_code == 2
    for arguments, message in [
        ([folder / "0.png"], "two or more images that differ"),
        ([folder, "--window", 65], "doesn't fit"),
        ([folder, "--resize", 500], "only shrink"),
        ([folder, "--noise-variance", "nan"], "positive number"),
    ]:
        error = run(*arguments).exception
        assert isinstance(error, PanolocError)
        assert message in str(error)
    Image.new("L", (50, 50)).save(folder / "9.png")
    assert run(folder).exit_code == 0 and "Skipped 9.png" in caplog.text
