"""Draw a camera on one of its images, so that a person can check it."""

import math

import cv2
import numpy as np

from panoloc.cameras.camera import Camera
from panoloc.cameras.circles import Circle
from panoloc.cameras.images import Array, resized_mask, rgb, shrunk, size_of
from panoloc.cameras.projection import rays_towards

SIDE = 1280
RIM, BAND, FORWARD, HIDDEN = (0, 255, 0), (0, 200, 255), (255, 220, 0), (255, 0, 0)
LEGEND = (("lens", RIM), ("edges of the view", BAND), ("directions", FORWARD), ("masked", HIDDEN))


def preview(camera: Camera, image: Array) -> Array:
    """An RGB picture of the lenses' circles, the view's edges, forward, left and the mask."""
    picture = shrunk(rgb(image), SIDE)
    zoom = SIDE / max(picture.shape[:2])
    picture = cv2.resize(picture, None, fx=zoom, fy=zoom)
    _tint_hidden(picture, camera)
    size = size_of(picture)
    for lens in camera.optics.lenses if camera.optics.all_round else ():
        for radius in lens.outer, lens.inner:
            circle = Circle(*lens.centre, radius).scaled(size[0] / camera.optics.size[0])
            centre = round(circle.x), round(circle.y)
            cv2.circle(picture, centre, round(circle.radius), RIM, 2, cv2.LINE_AA)
        cv2.drawMarker(picture, centre, RIM)

    x, y, seen = camera.optics.grid(camera.extent, camera.shape)
    for row in 0, -1:
        for across, down in zip(x[row, seen[row]], y[row, seen[row]], strict=True):
            cv2.circle(picture, (round(across * size[0]), round(down * size[1])), 1, BAND, -1)
    if camera.optics.all_round:
        _draw_bearing(picture, camera, 0.0, "forward")
        _draw_bearing(picture, camera, math.pi / 2, "left")
    else:
        _draw_arrow(picture, np.array([[0.5, 0.7], [0.5, 0.5]]) * size, "forward")

    legend = np.zeros((28, size[0], 3), np.uint8)
    for place, (name, colour) in enumerate(LEGEND):
        _write(legend, name, (8 + place * size[0] // len(LEGEND), 20), colour)
    return np.vstack([picture, legend])


def _tint_hidden(picture: Array, camera: Camera) -> None:
    size = size_of(picture)
    hidden = ~camera.optics.scene(size)
    if camera.image_mask is not None:
        hidden |= ~resized_mask(camera.image_mask, size)
    picture[hidden] = 0.6 * picture[hidden] + 0.4 * np.array(HIDDEN)


def _draw_bearing(picture: Array, camera: Camera, bearing: float, name: str) -> None:
    """An arrow up through the view, which also shows which way is up."""
    unmounted = (bearing + camera.mounting.forward) * camera.mounting.side
    elevations = np.linspace(camera.extent.bottom, camera.extent.top, 24)[2:-2]
    x, y, seen = camera.optics.project(rays_towards(np.array(unmounted), elevations))
    if seen.sum() > 1:
        _draw_arrow(picture, np.column_stack([x, y])[seen] * size_of(picture), name)


def _draw_arrow(picture: Array, line: Array, name: str) -> None:
    points = np.rint(line).astype(np.int32)
    cv2.polylines(picture, [points], False, FORWARD, 2, cv2.LINE_AA)
    tail = points[len(points) * 2 // 3 - 1].tolist()
    cv2.arrowedLine(picture, tail, points[-1].tolist(), FORWARD, 2, cv2.LINE_AA, tipLength=0.3)
    column, row = points[len(points) // 2].tolist()
    _write(picture, name, (min(column + 8, picture.shape[1] - 90), row - 8), FORWARD)


def _write(picture: Array, text: str, at: tuple[int, int], colour: tuple[int, int, int]) -> None:
    (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.6, 1)
    corners = (at[0] - 2, at[1] - height - 2), (at[0] + width + 2, at[1] + below)
    cv2.rectangle(picture, *corners, (0, 0, 0), -1)
    cv2.putText(picture, text, at, cv2.FONT_HERSHEY_SIMPLEX, 0.6, colour, 1, cv2.LINE_AA)
