"""What `evaluate` returns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple

from numpy.typing import NDArray

from panoloc.evaluation.changes import Spoil
from panoloc.evaluation.metrics import Outcome, Scores, Waits

AS_TAKEN = "as taken"
TRACKED = ", tracked"
_MISSES = 3  # Of each run, that a report shows.
_apart = attrgetter("match_distance")


class Entrant(NamedTuple):
    """A method as it was run. Sizes are in bytes a place, and `parameters` includes defaults.

    Attributes:
        keeps_views: Its map does, so that a query's pose is measured, and not just its place's.
    """

    name: str
    parameters: str
    descriptor_bytes: int
    file_bytes: float | None = None
    keeps_views: bool = False


class Setup(NamedTuple):
    """What a run's condition is made of.

    Attributes:
        baseline: The condition's name without spoiling or further thinning.
        spacing, places, near_rule: Of the run's own map.
        is_sparser: That map was thinned further than the one on which all conditions are run.
    """

    baseline: str = ""
    spoil: Spoil = Spoil()
    spacing: float = 0.0
    places: int = 0
    near_rule: str = ""
    is_sparser: bool = False

    @property
    def levels(self) -> dict[str, float]:
        """Each thing that a curve can vary."""
        return asdict(self.spoil) | {"spacing": self.spacing}

    @property
    def varied(self) -> set[str]:
        """Those that differ from the baseline's."""
        return set(self.spoil.changes) | ({"spacing"} if self.is_sparser else set())


class Similarity(NamedTuple):
    """Queries against places. Of large sets it holds an even sample.

    Attributes:
        queries, places: Their frames' numbers, each in its own set.
        values: (queries, places) The method's own measure; higher is more alike.
    """

    queries: NDArray[Any]
    places: NDArray[Any]
    values: NDArray[Any]


@dataclass(frozen=True)
class Run:
    """One method on one set of queries under one condition, frame by frame or tracked.

    Only a run of single, unspoiled frames on the densest map has a `similarity`.
    """

    method: Entrant
    queries: str
    condition: str
    outcomes: list[Outcome] = field(repr=False)
    tracked: bool = False
    first_fix: Waits = field(default_factory=Waits)
    recovery: Waits = field(default_factory=Waits)
    setup: Setup = field(default=Setup(), repr=False)
    similarity: Similarity | None = field(default=None, repr=False, compare=False)

    @property
    def name(self) -> str:
        return self.method.name + TRACKED * self.tracked

    def scores(self, in_map: bool | None = False) -> Scores:
        """Of the queries that are new to the map, those that are in it, or with None all."""
        return Scores([each for each in self.outcomes if in_map in (None, each.in_map)])

    def worst_misses(self, in_map: bool = False) -> list[Outcome]:
        """The wrong matches that are furthest off, a query once at most."""
        wrong = (each for each in self.scores(in_map).outcomes if each.rank != 1)
        worst_of_each = {miss.query.number: miss for miss in sorted(wrong, key=_apart)}
        return sorted(worst_of_each.values(), key=_apart)[::-1][:_MISSES]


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

    @property
    def setup(self) -> Setup:
        return self.runs[0][0].setup


class Curve(NamedTuple):
    """Groups that differ in one thing only, such as "noise" or "spacing", by its rising level."""

    varied: str
    groups: list[Group]

    @property
    def subject(self) -> str:
        return self.varied.removesuffix("_deg")

    @property
    def title(self) -> str:
        first = self.groups[0]
        turned = [] if first.setup.baseline == AS_TAKEN else [first.setup.baseline]
        return first._replace(condition=", ".join([f"against {self.subject}", *turned])).title

    @property
    def levels(self) -> list[float]:
        return [group.setup.levels[self.varied] for group in self.groups]

    def lines(self) -> dict[str, dict[float, Scores]]:
        """By the run's name, its scores at each level at which it was tried."""
        lines: dict[str, dict[float, Scores]] = {}
        for level, group in zip(self.levels, self.groups, strict=True):
            for run, scores in group.runs:
                lines.setdefault(run.name, {})[level] = scores
        return lines


@dataclass(frozen=True)
class Results:
    """Every run, and what is needed to read and repeat them.

    Attributes:
        unit: Of distances: "m", or "frames" when the truth is frame order.
        rule, near_rule: Which matches count as right, and as near, in words.
        settings: The version, the seed, the map and the options.
        skipped: Why each installed method that could not run here was left out.
        pictures: The views in the worst misses: places by number, and queries by `picture_key`.
            Results that are given before the end have none.
        unfinished: The methods that are still to run, in results given before the end.
    """

    runs: list[Run]
    unit: str
    rule: str
    near_rule: str
    settings: Mapping[str, str | float]
    skipped: Mapping[str, str]
    pictures: Mapping[Any, NDArray[Any]] = field(repr=False)
    unfinished: Sequence[str] = ()

    def groups(self) -> Iterator[Group]:
        """Queries that are themselves in the map form groups of their own, after the others."""
        seen = dict.fromkeys((run.queries, run.condition) for run in self.runs)
        for in_map in (False, True):
            for key in seen:
                runs = [(r, r.scores(in_map)) for r in self.runs if (r.queries, r.condition) == key]
                if len(runs[0][1]):
                    yield Group(*key, in_map, runs)

    def curves(self) -> Iterator[Curve]:
        """One for each set of queries and each thing that was varied by itself."""
        families: dict[tuple[bool, str, str], list[Group]] = {}
        for each in self.groups():
            families.setdefault((each.in_map, each.queries, each.setup.baseline), []).append(each)
        for groups in families.values():
            for varied in Setup().levels:
                along = [group for group in groups if group.setup.varied <= {varied}]
                if len(along) > 1:
                    yield Curve(varied, sorted(along, key=lambda g: g.setup.levels[varied]))

    def groups_in_full(self) -> list[Group]:
        """Those that a report shows by themselves: the baselines, and any that is on no curve."""
        on_curves = {group[:3] for curve in self.curves() for group in curve.groups}
        return [g for g in self.groups() if not g.setup.varied or g[:3] not in on_curves]


def picture_key(run: Run, outcome: Outcome) -> tuple[str, str, int, float]:
    return run.queries, run.condition, outcome.query.number, outcome.turn
