"""The demo's picture, animation and page."""

import math
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image

from panoloc.phrases import counted
from panoloc.report.demo_story import Moment, Story
from panoloc.report.files import GIF, PAGE, PNG
from panoloc.report.page import data_address, note, page, table, tag

PICTURE, ANIMATION, REPORT, MAP_PAGE = "demo.png", "demo.gif", "report.html", "map.html"
#: What the demo writes. `build` looks more closely at a map before it replaces one.
CONTENTS = {
    PICTURE: PNG,
    ANIMATION: GIF,
    REPORT: PAGE,
    MAP_PAGE: PAGE,
    "taught.map": rb"SQLite format 3",
}

_INK, _FAINT, _BLUE, _ORANGE = "#1f2933", "#e4e7eb", "#0072b2", "#d55e00"
_PALE = "#c3cad1"  # For true walls, under those that the map found.
_FRAMES = 60  # Of the animation, which then takes about ten seconds.
_MILLISECONDS = 160  # For each.
_GREYS = 24  # Few colours keep the animation small.


def write_demo(story: Story, folder: Path) -> None:
    _picture(story).savefig(folder / PICTURE)
    first, *rest = _animation(story)
    durations = [_MILLISECONDS] * len(rest) + [2000]
    first.save(folder / ANIMATION, save_all=True, append_images=rest, duration=durations, loop=0)
    document = page(
        "panoloc demo",
        note("A simulated building. It shows the logic, not how accurate a real camera will be."),
        table((), story.facts(), words=True),
        _embedded(folder / PICTURE, "The measured plan, the located frames and the drive"),
        tag("h2", f"The way to the {story.goal}"),
        tag("ol", *(tag("li", text) for text in story.instructions)),
        _embedded(folder / ANIMATION, "The drive, with what the robot sees"),
        note(
            "The robot had only its images. Grey and black plans, and its drive, are "
            "the simulator's truth, onto which the map is shifted and turned."
        ),
        tag("p", tag("a", "The map as the robot knows it", href=MAP_PAGE), ", with each fix."),
    )
    (folder / REPORT).write_text(document, encoding="utf-8")


def _embedded(path: Path, description: str) -> object:
    source = data_address(path.read_bytes(), path.suffix[1:])
    return tag("figure", tag("img", src=source, alt=description))


def _picture(story: Story) -> Figure:
    figure = Figure((10, 5.6), dpi=110, layout="constrained")
    left, right = figure.subplots(1, 2)
    _plan(left, story, "The plan, from one drive's images and one length", _PALE)
    if story.plan:
        walls, places = (
            np.reshape(p, (-1, 3)) for p in (story.plan.walls, [*story.plan.places.values()])
        )
        left.plot(*walls.T[:2], ".", ms=1.6, mew=0, color=_BLUE)
        left.plot([], [], ".", color=_BLUE, label="walls seen")  # Large enough for the legend.
        left.plot(*places.T[:2], ".", ms=2.5, color=_INK, label="places")
        ends = np.array([story.places[end] for end in story.plan.ends])
        left.plot(*ends.T[:2], "o--", ms=4, lw=1, color=_ORANGE, label="the length given")

    _plan(right, story, f"Another day: located, then sent to the {story.goal}")
    found = np.array([found for _, found in story.located if found]).reshape(-1, 3)
    error = f", median error {100 * np.median(story.errors):.1f} cm" if story.errors else ""
    right.plot(*found.T[:2], "o", ms=2.4, color=_BLUE, label=f"fixes{error}")
    driven = np.array([moment.truth for moment in story.moments])
    right.plot(*driven.T[:2], color=_ORANGE, lw=2, label="driven from images alone")
    right.plot(*driven[0, :2], "o", color=_ORANGE)
    right.plot(*driven[-1, :2], "*", ms=14, color=_ORANGE)
    for axes in (left, right) if story.plan else (right,):
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, frameon=False)
    return figure


def _animation(story: Story) -> list[Image.Image]:
    figure = Figure((8.4, 3.9), dpi=100)
    canvas = FigureCanvasAgg(figure)
    plan = figure.add_axes((0.01, 0.01, 0.4, 0.98))
    _plan(plan, story, "")
    plan.plot(*np.array(story.places).T[:2], ".", ms=1.5, color=_BLUE)
    (trace,) = plan.plot([], [], color=_ORANGE, lw=2)
    (dot,) = plan.plot([], [], "o", ms=7, color=_ORANGE)

    blank = np.full_like(story.moments[0].seen.image, 255)
    strips = []
    for bottom, title in (0.52, "What the robot sees, and the bearing"), (0.2, ""):
        axes = figure.add_axes((0.44, bottom, 0.54, 0.195))
        axes.set_title(title, loc="left", size=10, color=_INK)
        axes.set_axis_off()
        edges = (180, -180, 0, 1)
        strips.append(axes.imshow(blank, "gray", vmin=0, vmax=255, extent=edges, aspect="auto"))
    (pointer,) = strips[0].axes.plot([], [], "^", ms=11, color=_ORANGE, clip_on=False)
    status = figure.text(0.44, 0.88, "", size=13, color=_INK, weight="bold")
    figure.text(0.44, 0.07, "Other light, people about, a tilted camera, no poses", size=9)

    driven = np.array([moment.truth for moment in story.moments])
    images = []
    for at in np.unique(np.linspace(0, len(driven) - 1, _FRAMES).astype(int)).tolist():
        moment = story.moments[at]
        trace.set_data(*driven[: at + 1].T[:2])
        dot.set_data(*driven[at : at + 1].T[:2])
        strips[0].set_data(moment.seen.image)
        strips[1].set_data(moment.recalled.image if moment.recalled else blank)
        caption = "The taught view" if moment.recalled else "No sure fix in this frame"
        strips[1].axes.set_title(caption, loc="left", size=10, color=_INK)
        bearings = [] if moment.step.bearing is None else [math.degrees(moment.step.bearing)]
        pointer.set_data(bearings, [-0.12] * len(bearings))
        status.set_text(_status(moment, story.goal))
        canvas.draw()  # type: ignore[no-untyped-call]
        images.append(Image.fromarray(np.array(canvas.buffer_rgba())).convert("RGB"))  # type: ignore[no-untyped-call]
    palette = _palette()
    return [image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images]


def _palette() -> Image.Image:
    greys = np.linspace(0, 255, _GREYS).round().repeat(3).reshape(-1, 3)
    inks = np.array([list(bytes.fromhex(colour[1:])) for colour in (_BLUE, _ORANGE)])
    palette = Image.new("P", (1, 1))
    palette.putpalette(np.vstack([greys, inks, (inks + 255) / 2]).astype(np.uint8).tobytes())
    return palette


def _status(moment: Moment, goal: str) -> str:
    step = moment.step
    if step.status != "going":
        return f"Arrived in the {goal}" if step.status == "arrived" else "Lost"
    left = f": {counted(step.remaining_places, 'place')} to go" if step.remaining_places else ""
    return f"To the {goal}{left}"


def _plan(axes: Axes, story: Story, title: str, ink: str = _INK) -> None:
    world = story.world
    for areas, colour in (world.furniture, _FAINT), (world.walls, ink):
        for area in areas:
            axes.add_patch(Rectangle((area.x0, area.y0), *area.size, color=colour, lw=0.4))
    for name, area in world.rooms.items():
        if "corridor" not in name:
            # On the side away from the door, where the tour doesn't go.
            y = area.y0 + 0.5 if _visited_top(story, name) else area.y1 - 0.5
            style = {"size": 9, "weight": "bold" if name == story.goal else "normal", "color": _INK}
            axes.text(area.centre[0], y, name, ha="center", va="center", fontdict=style)
    x0, y0, x1, y1 = world.bounds
    axes.set(xlim=(x0, x1), ylim=(y0, y1), aspect="equal")
    axes.set_title(title, size=11, color=_INK)
    axes.set_axis_off()


def _visited_top(story: Story, room: str) -> bool:
    inside = [place.y for place in story.places if story.world.room_at(place.x, place.y) == room]
    return bool(np.mean(inside) > story.world.rooms[room].centre[1])
