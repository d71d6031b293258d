"""One job for each place, on every core."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

from panoloc.progress import Progress, silent
from panoloc.sources.ahead import map_ahead

# Taken as the size of each result, which sets how many go in a batch.
_BYTES = 2**17


def in_parallel[Item, Result](
    job: Callable[[Item], Result],
    items: Sequence[Item],
    progress: Progress = silent,
    task: str = "",
) -> Iterator[Result]:
    """Like `map`, in order."""
    with contextlib.closing(map_ahead(job, (i for i in items), lambda *_: _BYTES)) as results:
        yield from progress(results, task, len(items))
