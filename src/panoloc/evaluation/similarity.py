"""The similarity matrix: how alike a method finds each query and each place."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from panoloc.evaluation.drives import Drive
from panoloc.evaluation.image_sets import Record
from panoloc.evaluation.results import Run, Similarity
from panoloc.localization import Locator
from panoloc.maps import Map
from panoloc.progress import Progress
from panoloc.sources.source import spread

MOST_ROWS = 200  # A figure one column wide shows no more.


class Sample(NamedTuple):
    """The matrix's queries, and its places as positions in the map's records."""

    queries: list[Record]
    places: list[int]

    @classmethod
    def of(cls, run: Run, places: Sequence[Record]) -> Sample:
        """Evenly spread. Each query's nearest place is added, or the diagonal would have gaps."""
        nearest = {outcome.query: outcome.nearest for outcome in run.outcomes}
        every = list(nearest)
        queries = [every[at] for at in spread(len(every), MOST_ROWS)]
        wanted = {nearest[query] for query in queries}
        wanted.update(places[at] for at in spread(len(places), MOST_ROWS))
        return cls(queries, [at for at, place in enumerate(places) if place in wanted])


def similarity_in_map(
    site: Map, places: Sequence[Record], drive: Drive, run: Run, progress: Progress
) -> Similarity:
    """By the method's own `compare`, on the first lap. `places` are by place number."""
    sample = Sample.of(run, places)
    camera = drive.camera(site.camera)
    read = Locator(site, camera=None if camera is site.camera else camera).read
    keys = site.index.keys(np.array(sample.places))
    details = site.details(sample.places)
    frames = drive.queries.only(sample.queries).frames()
    task = "Comparing with every place"
    rows = [
        site.method.compare(read(drive.shown(0, *each, camera)).signature, keys, details).similarity
        for each in progress(frames, task, len(sample.queries))
    ]
    return _matrix(sample, places, rows)


def similarity_of_descriptors(
    places: Sequence[Record], keys: NDArray[Any], queries: NDArray[Any], run: Run
) -> Similarity:
    """Minus the distance. `queries` are in the order of the run's outcomes."""
    sample = Sample.of(run, places)
    vectors = dict(zip((outcome.query for outcome in run.outcomes), queries, strict=True))
    chosen = keys[sample.places].astype(np.float64)
    rows = [-np.linalg.norm(chosen - vectors[query], axis=1) for query in sample.queries]
    return _matrix(sample, places, rows)


def _matrix(sample: Sample, places: Sequence[Record], rows: list[NDArray[Any]]) -> Similarity:
    queries = np.array([query.number for query in sample.queries])
    numbers = np.array([places[at].number for at in sample.places])
    return Similarity(queries, numbers, np.array(rows, np.float32))
