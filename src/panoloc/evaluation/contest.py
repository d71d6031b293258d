"""One method's turn: build its maps, show it the queries, and judge the answers."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from panoloc.cameras import Camera
from panoloc.evaluation.changes import Spoil
from panoloc.evaluation.descriptors import Descriptors, load_descriptors, rank
from panoloc.evaluation.drives import Drive, Examiner
from panoloc.evaluation.results import AS_TAKEN, Entrant, Run, Setup
from panoloc.evaluation.similarity import similarity_in_map, similarity_of_descriptors
from panoloc.evaluation.sweeps import with_parameters
from panoloc.evaluation.truth import Judge
from panoloc.mapping import build
from panoloc.maps import Map
from panoloc.methods import Method
from panoloc.progress import Progress


@dataclass(frozen=True)
class Contest:
    """What every method is put through.

    Attributes:
        judges: One for each spacing of the map, the least first. Spoiled queries are shown only to
            that first map.
        matrices: Whether to work out similarity matrices.
    """

    judges: dict[float, Judge]
    drives: Sequence[Drive]
    camera: Camera
    track: bool
    matrices: bool
    progress: Progress
    keep_views: bool | None = None

    def run_method(self, name: str, method: Method) -> Iterator[Run]:
        for spacing, judge in self.judges.items():
            places, posed = judge.places, judge.truth == "poses"
            frames = (frame if posed else replace(frame, pose=None) for _, frame in places.frames())
            with (
                tempfile.TemporaryDirectory(prefix="panoloc-") as folder,
                build(
                    self.progress(frames, f"Mapping with {name}", len(places)),
                    Path(folder, "evaluated.map"),
                    camera=self.camera,
                    method=method,
                    thin=False,
                    keep_views=self.keep_views,
                ) as site,
            ):
                yield from self._run_map(name, site, spacing)

    def run_descriptors(self, name: str, given: Descriptors) -> Iterator[Run]:
        sets = [drive.queries for drive in self.drives if not drive.spoil.changes]
        for spacing, judge in self.judges.items():
            keys, *query_keys = load_descriptors(name, given, [judge.places, *sets])
            entrant = Entrant(name, f"{keys.shape[1]} values of {keys.dtype}", keys[0].nbytes)
            setup = self._setup(AS_TAKEN, Spoil(), spacing)
            for images, vectors in zip(sets, query_keys, strict=True):
                answers = zip(images.records, rank(judge.places, keys, vectors), strict=True)
                outcomes = [judge.outcome(record, 0.0, answer) for record, answer in answers]
                run = _under(setup, Run(entrant, images.name, AS_TAKEN, outcomes))
                if self.matrices and not setup.varied:
                    matrix = similarity_of_descriptors(judge.places.records, keys, vectors, run)
                    run = replace(run, similarity=matrix)
                yield run

    def _run_map(self, name: str, site: Map, spacing: float) -> Iterator[Run]:
        judge = self.judges[spacing]
        signature = site.method.describe(site.camera.view(next(judge.places.frames())[1].image))
        entrant = Entrant(
            name,
            with_parameters(site.method),
            signature.key.nbytes + signature.detail.nbytes,
            Path(site.path).stat().st_size / len(site),
            site.keeps_views,
        )
        by_name = {record.name: record for record in judge.places.records}
        records = [by_name[place.frame] for place in site.places()]
        for drive in self.drives:
            setup = self._setup(replace(drive, spoil=Spoil()).condition, drive.spoil, spacing)
            if setup.is_sparser and drive.spoil.changes:
                continue
            examiner = Examiner(site, entrant, records, drive, judge, self.progress)
            run = _under(setup, examiner.locate())
            if self.matrices and not setup.varied:
                matrix = similarity_in_map(site, records, drive, run, self.progress)
                run = replace(run, similarity=matrix)
            yield run
            if self.track:
                yield _under(setup, examiner.track())

    def _setup(self, baseline: str, spoil: Spoil, spacing: float) -> Setup:
        judge = self.judges[spacing]
        is_sparser = spacing > min(self.judges)
        return Setup(baseline, spoil, spacing, len(judge.places), judge.near_rule, is_sparser)


def _under(setup: Setup, run: Run) -> Run:
    if not setup.is_sparser:
        return replace(run, setup=setup)
    rest = "" if run.condition == AS_TAKEN else f", {run.condition}"
    return replace(run, setup=setup, condition=f"spacing {setup.spacing:g}{rest}")
