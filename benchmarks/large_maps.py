"""Large maps made from a few real panoramas, for the benchmarks.

The real places come first. Then come made-up sites, each of which is all the real panoramas cut
into the same six sectors, shuffled and flipped in the same way. So each site has neighbouring
places as alike as real ones, and every site is built from the same things as every other.
"""

import shutil
from dataclasses import replace

import numpy as np

import panoloc
from panoloc.appearance.edges import CELL, ORIENTATIONS, edge_channels
from panoloc.maps import Edge, Kind, Place, PoseSource, edit
from panoloc.maps.editor import Packed
from panoloc.maps.keyframes import pack_landmarks, pack_view, unpack_view
from panoloc.methods.edges import describe_round
from panoloc.registration.depth import Depths
from panoloc.registration.features import Features
from panoloc.registration.pairs import VIEW_STEP
from panoloc.view import PANORAMA_SHAPE

SECTORS, CELLS = 6, PANORAMA_SHAPE[1] // CELL
# Later sites have their own keys and details, but borrow these sites' views, to save time.
SITES_WITH_VIEWS = 120
# Metres between made-up sites.
APART = 100


def rearranged(images, site, cells=CELLS):
    """Images, or edge channels, as made-up site number `site` shows them."""
    rng = np.random.default_rng(site)
    cell = images.shape[-1] // cells
    cuts = (np.arange(1, SECTORS) + rng.uniform(-0.3, 0.3, SECTORS - 1)) * cells / SECTORS
    turned = np.roll(images, cell * rng.integers(cells), axis=-1)
    sectors = np.split(turned, cell * cuts.astype(int), axis=-1)
    for n in rng.permutation(SECTORS)[: SECTORS // 2]:
        sectors[n] = sectors[n][..., ::-1]
        if cell == 1:  # A flip turns each orientation into its mirror image.
            sectors[n] = sectors[n][..., -np.arange(ORIENTATIONS), :, :]
    return np.concatenate([sectors[n] for n in rng.permutation(SECTORS)], axis=-1)


def rearranged_keyframe(keyframe, site):
    """Its landmarks are its own, so that verifying it costs what a real one does."""
    view = keyframe.features.coarse if keyframe.features.view.wraps else keyframe.features.view
    cells = view.image.shape[1] // CELL
    image, mask = (rearranged(part, site, cells) for part in (view.image, view.mask))
    features = Features(replace(view, image=image, mask=mask))
    depths = Depths.unknown(features.landmarks.rays, keyframe.depths.typical)
    landmarks = pack_landmarks(features.landmarks, depths, keyframe.quality)
    return Packed(pack_view(features.view), landmarks)


def enlarge(real, path, count):
    """Copy the map at `real` to `path`, and fill it up to `count` places."""
    draft = path.with_suffix(".filling")
    shutil.copy(real, draft)
    with edit(draft) as site:
        size = len(site)
        keyframes = [site.keyframe(n) for n in range(size)]
        views = (keyframe.features.view.resampled(site.camera.raster) for keyframe in keyframes)
        channels = np.array([edge_channels(view) for view in views])
        packed = []
        for first in range(size, count, size):
            number = first // size
            if number <= SITES_WITH_VIEWS:
                packed.append([rearranged_keyframe(keyframe, number) for keyframe in keyframes])
            records = packed[(number - 1) % len(packed)]
            if site.camera.extent.wraps:
                signatures = [describe_round(each) for each in rearranged(channels, number)]
            else:
                views = (unpack_view(each.view).resampled(site.camera.raster) for each in records)
                signatures = [site.method.describe(view) for view in views]
            for n, keyframe in enumerate(keyframes[: count - first]):
                pose = keyframe.pose._replace(x=keyframe.pose.x + APART * number)
                place = Place(first + n, f"{number}/{n}", camera=pose, source=PoseSource.GIVEN)
                site.add_place(place, signatures[n], records[n])
        # All at once, since each call reads the whole graph.
        step = panoloc.Pose3D(VIEW_STEP)
        site.connect(
            [Edge(n - 1, n, Kind.DRIVEN, True, 1.0, 1.0, step) for n in range(size, count)]
        )
    draft.replace(path)


def enlarge_paper_map(frames, path, method, count):
    """A map of `count` places for a method that keeps no views, from perturbed real keys."""
    rng = np.random.default_rng(0)
    panoloc.build(frames, path, method=method, overwrite=True).close()
    with edit(path) as site:
        signatures = [site.method.describe(site.camera.view(frame.image)) for frame in frames]
        scatter = np.std([signature.key for signature in signatures], axis=0)
        place = site.place(0)
        while len(site) < count:
            signature = signatures[len(site) % len(frames)]
            key = (signature.key + rng.normal(0, scatter)).astype(signature.key.dtype)
            site.add_place(place, replace(signature, key=key))
