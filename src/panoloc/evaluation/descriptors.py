"""Descriptors computed elsewhere: arrays keyed by file name, ranked by Euclidean distance."""

import os
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from panoloc.errors import SourceError
from panoloc.evaluation.image_sets import ImageSet, Record
from panoloc.evaluation.metrics import NEIGHBOURS
from panoloc.evaluation.truth import Answer

type Descriptors = str | os.PathLike[str] | Mapping[str, ArrayLike]

_BATCH = 128  # Queries that are ranked at once, which bounds the memory for their distances.


def load_descriptors(
    name: str, given: Descriptors, passes: Sequence[ImageSet]
) -> list[NDArray[Any]]:
    """A (records, n) array for each pass.

    A key is an image's file name, after as many of its folders as tell it from other images.
    """
    if not isinstance(given, Mapping):
        name, given = str(given), _read(Path(given))
    by_name = defaultdict(list)
    for written in given:
        path = PurePosixPath(str(written).replace("\\", "/"))
        by_name[path.name].append((path.parts, written))
    owners: dict[str, Record] = {}
    vectors = []
    for images in passes:
        folders = Path(images.name).resolve().parts
        for record in images.records:
            key = _key_of((*folders, record.name), by_name[record.name])
            example = f"{folders[-1]}/{record.name}"
            if key is None:
                raise SourceError(f"{name}: no one key fits {example}; key each array like that")
            if owners.setdefault(key, record).digest != record.digest:
                raise SourceError(
                    f"{name}: the key {key!r} fits two different images; "
                    f"put the folder in each key, as in {example}"
                )
            vectors.append(_vector(name, key, given[key]))
            if vectors[-1].size != vectors[0].size:
                raise SourceError(
                    f"{name}: {key!r} has {vectors[-1].size} values and the first image "
                    f"{vectors[0].size}; give every image as many"
                )
    return np.split(np.array(vectors), np.cumsum([len(images) for images in passes[:-1]]))


def rank(places: ImageSet, keys: NDArray[Any], queries: NDArray[Any]) -> Iterator[Answer]:
    keys = keys.astype(np.float64)
    lengths = np.einsum("ij,ij->i", keys, keys)
    count = min(NEIGHBOURS, len(keys))
    for start in range(0, len(queries), _BATCH):
        batch = queries[start : start + _BATCH].astype(np.float64)
        nearest = np.argpartition(lengths - 2 * batch @ keys.T, range(count), axis=1)[:, :count]
        for query, best in zip(batch, nearest, strict=True):
            distance = float(np.linalg.norm(query - keys[best[0]]))
            yield Answer([places.records[number] for number in best], -distance)


def _read(path: Path) -> Mapping[str, ArrayLike]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            return dict(arrays)
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise SourceError(
            f"{path}: is not an .npz of plain arrays; save it with np.savez(path, **by_file_name)"
        ) from error


def _key_of(image: Sequence[str], keys: Sequence[tuple[Sequence[str], str]]) -> str | None:
    """The key whose path ends most like the image's, if one stands out and none of it differs."""
    fits: dict[int, list[str]] = defaultdict(list)
    for parts, key in keys:
        same = [one == other for one, other in zip(parts[::-1], image[::-1], strict=False)]
        shared = [*same, False].index(False)
        # Folders further up may differ, as when the arrays were computed on another machine.
        if shared > 1 or len(parts) == 1:
            fits[shared].append(key)
    best = fits[max(fits, default=0)]
    return best[0] if len(best) == 1 else None


def _vector(name: str, key: str, value: ArrayLike) -> NDArray[Any]:
    vector = np.ravel(value)
    if vector.dtype.kind not in "buif" or not vector.size or not np.isfinite(vector).all():
        raise SourceError(f"{name}: {key!r} must be an array of finite numbers")
    return vector
