"""The experiments of the Information Sampling paper, on raw mirror images along a corridor.

    python examples/information_sampling.py -o sampling.html
    python examples/information_sampling.py -o sampling.html --map first/ --queries second/

With no folders, the simulator drives the corridor: 90 images of 768x576, 0.5 m apart, then three
more passes that are ever further off. Folders are judged by their poses or, with none, by frame
order. As in the paper, the passes must face the same way: no rotations are tried.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from panoloc.appearance.sampling import Prior
from panoloc.appearance.sampling_eigenspace import LocalEigenspace
from panoloc.appearance.sampling_search import rank_windows
from panoloc.errors import PanolocError
from panoloc.report import papers
from panoloc.report.page import figure, page, table, tag
from panoloc.simulation import Optics, Rig, corridor
from panoloc.sources import read

SIDES = (16, 32, 128)
GRID = 4  # Windows along each side, at every size.
COMPONENTS = 16  # The paper keeps a thousandth of 128x128.


class Pass(NamedTuple):
    images: dict[int, np.ndarray]  # By side: (images, side, side)
    positions: np.ndarray | None


def subsampled(frames, blur):
    images, poses = {side: [] for side in SIDES}, []
    for frame in frames:
        poses.append(frame.pose)
        for side, stack in images.items():
            image = frame.image
            if blur:
                down, across = np.multiply(image.shape, blur / side)
                image = cv2.GaussianBlur(image, (0, 0), sigmaX=across, sigmaY=down)
            stack.append(cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA))
    positions = None if None in poses else np.array(poses)[:, :2]
    return Pass({side: np.array(stack) for side, stack in images.items()}, positions)


def simulated(seed, blur):
    world, optics = corridor(seed), Optics("mirror", (768, 576))

    def drive(offset, number):
        poses = world.tour(0.5, offset=offset, start=offset)
        return subsampled(Rig(world, optics, seed=number).frames(poses), blur)

    passes = {f"{cm} cm ahead and aside": drive(cm / 100, 1 + cm) for cm in (10, 5)}
    return drive(0, 0), passes | {"same poses, new noise": drive(0, 1)}


def right_places(places, queries):
    """(queries, places): True for each query's nearest places, ties included."""
    if places.positions is not None and queries.positions is not None:
        apart = cdist(queries.positions, places.positions)
        return apart <= apart.min(axis=1, keepdims=True) + 0.001
    if len(queries.images[16]) != len(places.images[16]):
        raise PanolocError("the passes need poses, or the same number of images")
    return np.eye(len(places.images[16]), dtype=bool)


def window_pixels(numbers, side):
    """The pixels of these windows of the grid, scaled to an image of this side."""
    size = side // GRID
    grid = np.arange(side * side).reshape(GRID, size, GRID, size).swapaxes(1, 2)
    return grid.reshape(GRID * GRID, -1)[numbers].ravel()


def distances(places, queries, numbers, side):
    space = LocalEigenspace.fit(places.images[side], window_pixels(numbers, side), COMPONENTS)
    return cdist(space.project(queries.images[side]), space.project(places.images[side]))


def position_rows(places, passes, selections):
    yield ["Size", "Pixels used", *passes]
    for side in (16, 128):
        for name, numbers in selections.items():
            row = [f"{side}x{side}", name]
            for queries in passes.values():
                found = distances(places, queries, numbers, side).argmin(axis=1)
                row.append(f"{right_places(places, queries)[range(len(found)), found].mean():.0%}")
            yield row


def window_figure(places, queries, best):
    """Figure 5: an unseen window, its closest match, and both readings of eq. 7."""
    known, image = places.images[128], queries.images[128][len(queries.images[128]) // 2]
    space = LocalEigenspace.fit(known, window_pixels(best, 128), COMPONENTS)
    coefficients = space.project(image)
    closest = known[cdist([coefficients], space.project(known)).argmin()]
    windows = [image.flat[space.pixels], closest.flat[space.pixels]]
    windows.append(space.rebuild_window(coefficients))
    whole = [image, closest, space.rebuild_image(coefficients, Prior.fit(known))]
    titles = ["Unseen", "Closest in the map", "Rebuilt from the window's coefficients"]
    return papers.image_table(titles, [[each.reshape(32, 32) for each in windows], whole])


def reconstructions(places, queries, order):
    """Figure 7, for unseen images too, and the root mean square errors in grey levels."""
    titles = ["Mean image", "From the best window", "From all windows"]
    rows, pictures = [["Size", "Images", *titles]], []
    for side in (16, 32):
        prior = Prior.fit(places.images[side])
        for name, images in (("seen", places.images[side]), ("unseen", queries.images[side])):
            selections = (window_pixels(order[:count], side) for count in (0, 1, None))
            flat = images.reshape(len(images), -1)
            rebuilt = [prior.reconstruct(pixels, flat[:, pixels]) for pixels in selections]
            errors = (np.sqrt(np.mean(np.square(each - images))) for each in rebuilt)
            rows.append([f"{side}x{side}", name, *(f"{error:.1f}" for error in errors)])
            pictures.append([each[len(images) // 2] for each in (images, *rebuilt)])
    return rows, papers.image_table(["Image", *titles], pictures)


def section(title, rows):
    print(f"\n{title}", *(" | ".join(map(str, row)) for row in rows), sep="\n")
    return tag("section", tag("h2", title), table(rows[0], rows[1:]))


def experiment(places, passes):
    prior = Prior.fit(places.images[16])
    rankings = {search: rank_windows(prior, 4, search=search) for search in ("simple", "greedy")}
    order = rankings["greedy"].numbers
    selections = {
        "best window": order[:1],
        "best four": order[:4],
        "worst window": rankings["simple"].numbers[-1:],
        "whole image": order,
    }
    ranks = [["Rank", *range(1, len(order) + 1)]]
    ranks += [[name, *ranking.numbers] for name, ranking in rankings.items()]
    ranks += [["information alone", *(f"{each:.1f}" for each in rankings["simple"].alone)]]
    name, queries = next(iter(passes.items()))
    surfaces = {
        each: distances(places, queries, selections[each], 16)
        for each in ("whole image", "best window")
    }
    errors, pictures = reconstructions(places, queries, order)
    return page(
        "Information Sampling",
        section("Windows of 4x4 in 16x16, numbered row by row from 0", ranks),
        figure(papers.ranked_windows(prior, rankings["simple"]), "Figure 3: simple search."),
        figure(papers.information_curves(rankings), "Figure 4, as the fall in uncertainty."),
        section(
            "Queries matched to a nearest place", list(position_rows(places, passes, selections))
        ),
        figure(window_figure(places, queries, order[:1]), f"Figures 2 and 5; {name}."),
        figure(papers.distance_surfaces(surfaces), f"Figure 6, at 16x16; {name}."),
        section("Reconstruction error, RMS grey levels", errors),
        figure(pictures, "Figure 7. The rows are those of the table."),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("-o", "--output", type=Path, required=True, help="a new HTML file")
    parser.add_argument("--map", help="a folder of images")
    parser.add_argument("--queries", help="a folder with a second pass")
    parser.add_argument("--seed", type=int, default=0, help="of the simulated corridor")
    parser.add_argument("--blur", type=float, default=0, help="sigma, in subsampled pixels")
    options = parser.parse_args()
    if options.output.exists() or not options.output.parent.is_dir():
        parser.error(f"{options.output}: name a new file in a folder that exists")
    if bool(options.map) != bool(options.queries):
        parser.error("give both --map and --queries, or neither")
    if options.seed < 0 or not 0 <= options.blur <= 4:
        parser.error("--seed must be 0 or more, and --blur from 0 to 4")
    try:
        if options.map:
            places, queries = (
                subsampled(read(folder, poses="auto", grey=True), options.blur)
                for folder in (options.map, options.queries)
            )
            passes = {"second pass": queries}
        else:
            places, passes = simulated(options.seed, options.blur)
        options.output.write_text(experiment(places, passes), encoding="utf-8")
    except (PanolocError, OSError) as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
