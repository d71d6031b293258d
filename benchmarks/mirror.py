"""How well a mirror's centre is found when its images are cropped and padded at random.

    python benchmarks/mirror.py FOLDER CALIBRATION

FOLDER holds a few of the mirror's images, and its calibration file is the truth.
"""

import argparse
import math

import numpy as np

import panoloc
from panoloc.cameras import choose_camera

TRIALS, MOST = 48, 250


def reframed(image, margins, shade):
    """With these margins added, or cut where negative: left, top, right and bottom."""
    (left, top, right, bottom), (height, width) = margins, image.shape
    padded = np.pad(image, MOST, constant_values=shade)
    return padded[MOST - top : MOST + height + bottom, MOST - left : MOST + width + right]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder")
    parser.add_argument("calibration")
    options = parser.parse_args()
    rng = np.random.default_rng(1)
    images = [frame.image for frame in panoloc.read(options.folder, grey=True).sample(5)]
    truth = choose_camera(options.calibration, images).optics.lenses[0]
    errors, stopped, mistaken = [], 0, 0
    for trial in range(TRIALS):
        margins = rng.integers(-MOST, MOST, 4)
        shade = rng.choice([0, 128, 255])
        shown = images if trial % 2 else [images[trial % len(images)]]
        try:
            camera = choose_camera("auto", [reframed(image, margins, shade) for image in shown])
        except panoloc.PanolocError:
            stopped += 1
            continue
        if camera.kind != "mirror":
            mistaken += 1
            continue
        miss = math.dist(camera.optics.lenses[0].centre, truth.centre + margins[:2])
        errors.append(miss / (2 * truth.outer))
    print(f"of {TRIALS}: found {len(errors)}, stopped {stopped}, taken for another kind {mistaken}")
    print(f"centre off, of the diameter: median {np.median(errors):.2%}, most {max(errors):.2%}")


if __name__ == "__main__":
    main()
