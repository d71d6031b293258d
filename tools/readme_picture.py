"""Draw the README's picture: a simulated 360 video beside the plan that is measured from it.

    python tools/readme_picture.py

The map is built from the video file alone, and is then given one true distance. The animation
uncovers the finished map's places and walls in the order of the walk.
"""

import tempfile
from pathlib import Path

import cv2
import matplotlib.font_manager
import numpy as np
from PIL import Image, ImageDraw, ImageFont

import panoloc
from panoloc.report.walls import wall_points
from panoloc.simulation import HAND_HELD, Optics, Rig, building

OUTPUT = Path(__file__).parents[1] / "docs" / "images" / "video-to-plan.gif"
STEP = 0.2  # Metres between the video's frames.
STILLS, COLOURS = 20, 48  # These two set the file's size.
PICTURE, VIDEO = (860, 400), (480, 240)
VIDEO_CORNER, PLAN_BOX = (12, 85), (530, 40, 848, 370)
PAPER, WALL, PLACE, CAMERA = (255, 255, 255), (40, 40, 40), (0, 114, 178), (213, 94, 0)
FONT = ImageFont.truetype(matplotlib.font_manager.findfont("DejaVu Sans"), 15)


def record(video):
    """Walk through a building with a hand-held camera. Returns the true pose of each frame."""
    world = building(seed=0)
    tour = world.tour(STEP)
    writer = cv2.VideoWriter(str(video), cv2.VideoWriter.fourcc(*"mp4v"), 5, (768, 384))
    for frame in Rig(world, Optics("equirect"), HAND_HELD, colour=True).frames(tour):
        writer.write(cv2.cvtColor(frame.image, cv2.COLOR_RGB2BGR))
    writer.release()
    return tour


def measure(video, tour):
    """Each place's frame number and position, and each wall point's place and position."""
    path = video.with_suffix(".map")
    with panoloc.build(video, path) as site:
        frames = [int(place.frame.rpartition("#")[2]) for place in site.places()]
    apart = [tour[frames[0]].distance_to(tour[frame]) for frame in frames]
    with panoloc.align(path, distance=(0, int(np.argmax(apart)), max(apart))) as site:
        if any(place.pose is None for place in site.places()):
            raise SystemExit("The map is in several parts.")
        places = np.array([(place.pose.x, place.pose.y) for place in site.places()])
        owners, offsets = wall_points(site, range(len(site)))
    return frames, places, owners, places[owners] + offsets


def fit_to_box(points):
    """A function from metres to pixels that fits nearly all the points into the plan's box."""
    low, high = np.percentile(points, [0.1, 99.9], axis=0)
    corners = np.reshape(PLAN_BOX, (2, 2))
    scale = min((corners[1] - corners[0]) / (high - low))
    return lambda metres: corners.mean(axis=0) + (metres - (low + high) / 2) * (scale, -scale)


def draw_plan(places, walls, five_metres):
    """The picture without its video frame. Everything is in pixels."""
    picture = Image.new("RGB", PICTURE, PAPER)
    pen = ImageDraw.Draw(picture)
    pen.text((VIDEO_CORNER[0], 10), "A 360 video (simulated)", WALL, FONT)
    pen.text((PLAN_BOX[0], 10), "The places and walls measured from it", WALL, FONT)
    pen.point(walls.round().ravel().tolist(), WALL)
    for place in places.tolist():
        pen.circle(place, 1, PLACE)
    pen.circle(places[-1].tolist(), 5, CAMERA)
    left, bottom = PLAN_BOX[0], PICTURE[1] - 14
    pen.line([left, bottom, left + five_metres, bottom], WALL, 2)
    pen.text((left + five_metres + 6, bottom), "5 m", WALL, FONT, anchor="lm")
    return picture


def animate(video, frames, places, owners, walls):
    to_pixels = fit_to_box(walls)
    five_metres = np.ptp(to_pixels(np.array([[0, 0], [5, 0]]))[:, 0])
    places, walls = to_pixels(places), to_pixels(walls)
    shown = {frames[n]: n for n in np.linspace(0, len(places) - 1, STILLS).astype(int)}
    pictures = []
    for number, frame in enumerate(panoloc.read(video)):
        if (place := shown.get(number)) is not None:
            picture = draw_plan(places[: place + 1], walls[owners <= place], five_metres)
            still = Image.fromarray(frame.image).resize(VIDEO, Image.Resampling.BOX)
            still = still.quantize(COLOURS, dither=Image.Dither.NONE)
            picture.paste(still.convert("RGB"), VIDEO_CORNER)
            pictures.append(picture)
    # The finished plan comes first, for viewers that don't animate.
    milliseconds = [2500] + [500] * (len(pictures) - 1)
    pictures[-1].save(
        OUTPUT, save_all=True, append_images=pictures[:-1], duration=milliseconds, loop=0
    )


def main():
    with tempfile.TemporaryDirectory() as folder:
        video = Path(folder, "walk.mp4")
        animate(video, *measure(video, record(video)))
    print(f"{OUTPUT}: {OUTPUT.stat().st_size / 1000:.0f} kB")


if __name__ == "__main__":
    main()
