"""`panoloc unwrap`."""

import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer
lazy from numpy.typing import NDArray

from panoloc.cli import options
from panoloc.cli.inputs import input_files
from panoloc.cli.output import Format, print_rows, show_progress
from panoloc.errors import CameraError
from panoloc.phrases import counted
from panoloc.report.files import PNG, check_output, check_unread, files_at_stake
lazy from panoloc.cameras import Camera, camera_of, naming, read_mask
lazy from panoloc.cameras.files import camera_files
lazy from panoloc.cameras.images import png
lazy from panoloc.cameras.preview import preview
lazy from panoloc.frame import Frame
lazy from panoloc.registration.capture import capture, detail_raster, known_up, search_raster
lazy from panoloc.registration.levelling import direction, levelling
lazy from panoloc.sources import read

log = logging.getLogger(__name__)

SAMPLES = 12  # As many as `build` takes, so that both find the same camera.
CONTENTS = {"camera.yaml": rb"# A camera for panoloc", "preview.png": PNG, "panoramas/*.png": PNG}
# Users paint masks of their own under this name. Ours is 8-bit grey, and its pixels follow its
# header with no other chunk between, as an editor would add.
MASK = {"mask.png": rb"(?s)\x89PNG.{20}\x08\x00.{11}IDAT"}


def unwrap(
    source: options.Source,
    output: options.NewFolder,
    camera: options.Camera = "auto",
    forward_deg: options.ForwardDeg = None,
    mirrored: options.Mirrored = None,
    mask: options.Mask = None,
    topic: options.Topic = None,
    fps: options.Fps = None,
    every: Annotated[
        bool, typer.Option("--all", help=f"Every frame of a recording, not {SAMPLES} samples.")
    ] = False,
    level: Annotated[
        bool, typer.Option("--level", help="Take the camera's lean out of each panorama.")
    ] = False,
    overwrite: options.Overwrite = False,
    form: options.Form = Format.CSV,
) -> None:
    """Show what the camera model makes of the images, and write a camera file.

    The folder gets panoramas, preview.png with the model drawn on an image, and camera.yaml,
    which you may edit and pass to --camera.

    \b
    Example:
      panoloc unwrap run.mp4 -o check --forward-deg 90
      panoloc build run.mp4 -o site.map --camera check/camera.yaml
    """
    frames = read(source, topic=topic, fps=fps)
    samples = frames.sample(SAMPLES)
    model = camera_of(camera, samples).mounted(options.radians(forward_deg), mirrored)
    if mask is not None:
        model = model.with_mask_image(read_mask(mask))
    if level and not model.extent.wraps:
        raise CameraError("only an all-round camera's images can be levelled; leave out --level")
    unlevelled = []

    def panorama(frame: Frame) -> bytes:
        with naming(frame.name):
            rotation = _levelling(model, frame) if level else None
            if level and rotation is None:
                unlevelled.append(frame.name)
            return png(model.picture(frame.image, rotation=rotation))

    pictures: Iterable[tuple[Frame, bytes]] = ((frame, panorama(frame)) for frame in samples)
    if every or not frames.is_recording:
        pictures = show_progress(frames.prepared(panorama), "Unwrapping", frames.count)
    files = camera_files(model) | {"preview.png": png(preview(model, samples[0].image))}
    holding = CONTENTS | MASK if model.image_mask is not None else CONTENTS
    check_unread(files_at_stake(output, holding), input_files([source], topic, [mask], [camera]))
    check_output(output, overwrite=overwrite, holding=holding)
    (output / "panoramas").mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (output / name).write_bytes(content)
    named = ((frame.name, content) for frame, content in pictures)
    # Files first: a reader that closes the pipe early must not lose them.
    rows = list(_write_each(named, output / "panoramas"))
    if unlevelled:
        frames_left = counted(len(unlevelled), "frame")
        first = min(unlevelled)
        log.warning("Nothing shows which way is up in %s, such as %s.", frames_left, first)
    try:
        print_rows(("frame", "panorama"), rows, form)
    finally:
        log.info("Check %s; the camera file is %s", output / "preview.png", output / "camera.yaml")


def _levelling(camera: Camera, frame: Frame) -> NDArray[Any] | None:
    """Also for the small lean that the matcher leaves in its views. None if nothing shows up."""
    search = search_raster(camera)
    seen = capture(
        camera, frame.image, search, detail_raster(camera, search), known_up(camera, frame)
    )
    return levelling(direction(seen.rotation.T @ seen.zenith)) if seen.knows_up else None


def _write_each(pictures: Iterable[tuple[str, bytes]], folder: Path) -> Iterator[tuple[str, str]]:
    taken = set()
    for name, content in pictures:
        stem = re.sub(r"\.\w+$", "", name)
        stem = re.sub(r'[\\/:*?"<>|#]', "_", stem).lstrip(".") or "frame"
        while stem.casefold() in taken:  # Such as a.jpg and a.png.
            stem += "_"
        taken.add(stem.casefold())
        (path := folder / f"{stem}.png").write_bytes(content)
        yield name, str(path)
