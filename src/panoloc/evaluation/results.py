"""What `evaluate` returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple

from numpy.typing import NDArray

from panoloc.evaluation.metrics import Outcome, Scores, Waits

TRACKED = ", tracked"
_MISSES = 3
_apart = attrgetter("match_distance")


class Entrant(NamedTuple):
    """A method as it was run. Sizes are in bytes a place, and `parameters` includes defaults."""

    name: str
    parameters: str
    descriptor_bytes: int
    file_bytes: float | None = None


@dataclass(frozen=True)
class Run:
    """One method on one set of queries under one condition, frame by frame or tracked."""

    method: Entrant
    queries: str
    condition: str
    outcomes: list[Outcome] = field(repr=False)
    tracked: bool = False
    first_fix: Waits = field(default_factory=Waits)
    recovery: Waits = field(default_factory=Waits)

    @property
    def name(self) -> str:
        return self.method.name + TRACKED * self.tracked

    def scores(self, in_map: bool | None = False) -> Scores:
        """Of the queries that are new to the map, those that are in it, or with None all."""
        return Scores([each for each in self.outcomes if in_map in (None, each.in_map)])

    def worst_misses(self, in_map: bool = False) -> list[Outcome]:
        """The wrong matches that are furthest off, a query once at most."""
        wrong = (each for each in self.scores(in_map).outcomes if each.rank != 1)
        ordered = sorted(wrong, key=_apart)
        return sorted({o.query.number: o for o in ordered}.values(), key=_apart)[::-1][:_MISSES]


class Group(NamedTuple):
    """The runs that saw the same queries, and so can be compared."""

    queries: str
    condition: str
    in_map: bool
    runs: list[tuple[Run, Scores]]

    @property
    def title(self) -> str:
        apart = ", images that are in the map" if self.in_map else ""
        return f"{self.queries}: {self.condition}{apart}"


@dataclass(frozen=True)
class Results:
    """Every run, and what is needed to read and repeat them.

    Attributes:
        unit: Of distances: "m", or "frames" when the truth is frame order.
        rule, near_rule: Which matches count as right, and as near, in words.
        settings: The version, the seed, the map and the options.
        skipped: Why each installed method that could not run here was left out.
        pictures: The views in the worst misses: places by number, and queries by `picture_key`.
    """

    runs: list[Run]
    unit: str
    rule: str
    near_rule: str
    settings: Mapping[str, str | float]
    skipped: Mapping[str, str]
    pictures: Mapping[Any, NDArray[Any]] = field(repr=False)

    def groups(self) -> Iterator[Group]:
        """Queries that are themselves in the map form groups of their own, after the others."""
        seen = dict.fromkeys((run.queries, run.condition) for run in self.runs)
        for in_map in (False, True):
            for key in seen:
                runs = [(r, r.scores(in_map)) for r in self.runs if (r.queries, r.condition) == key]
                if len(runs[0][1]):
                    yield Group(*key, in_map, runs)


def picture_key(run: Run, outcome: Outcome) -> tuple[str, str, int, float]:
    return run.queries, run.condition, outcome.query.number, outcome.turn
