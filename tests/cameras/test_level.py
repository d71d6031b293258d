"""`unwrap --level`."""

import math

import cv2
import numpy as np
import pytest

from panoloc import Pose3D
from panoloc.simulation import Optics, Rig, room


@pytest.mark.parametrize("degrees", [4, 20])  # Less than the matcher levels, and more.
def test_a_leaning_panorama_comes_out_as_a_level_one(command, tmp_path, degrees):
    rig = Rig(room(), Optics("equirect", (768, 384)))
    for name, pitch in ("level", 0.0), ("leaning", math.radians(degrees)):
        cv2.imwrite(tmp_path / f"{name}.png", rig.image(Pose3D(1, 0.5, 0, 0.3, pitch)))

    def unwrapped(name, *options):
        words = "unwrap", tmp_path / f"{name}.png", "-o", tmp_path / "out", "--overwrite"
        [row] = command(*words, "--camera", "equirect", *options).rows
        return cv2.imread(row["panorama"]).astype(float)

    level = unwrapped("level")
    before, after = (abs(unwrapped("leaning", *o) - level).mean() for o in ([], ["--level"]))
    assert after < before / 3


def test_what_cannot_be_levelled_is_named(command, tmp_path):
    cv2.imwrite(image := tmp_path / "fog.png", np.full((200, 400), 128, np.uint8))
    result = command("unwrap", image, "-o", tmp_path / "a", "--camera", "equirect", "--level")
    assert result.code == 0 and "which way is up in 1 frame, such as fog.png" in result.err
    result = command("unwrap", image, "-o", tmp_path / "b", "--camera", "forward", "--level")
    assert result.code == 1 and "all-round" in result.err
