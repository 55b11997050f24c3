"""Makes trained kinds ready for `edged models add`, and measures them as the daemon will run them."""

import logging
from collections import defaultdict
from collections.abc import Sequence

import msgspec
import numpy as np

from edged.arrays import Floats
from edged.model.file import load_model
from edged_export.convert import calibrated
from edged_training.contest import strangers
from edged_training.contest.entrant import lesson_of
from edged_training.contest.folder import RunFolder
from edged_training.contest.replay import Answer, deployed, replay
from edged_training.contest.strangers import Trial
from edged_training.contest.workers import Failure, attempt_all
from edged_training.data.dataset import Dataset
from edged_training.files import save

log = logging.getLogger(__name__)

_MAX_REPLAYS = 400


class Live(msgspec.Struct, frozen=True):
    """Shares of the test recordings, through the engine at default settings."""

    closest: float
    named: float
    false_names: float | None
    """Of strangers' recordings, if a separate test corpus has any."""

    def __str__(self) -> str:
        strangers = "" if self.false_names is None else f", and {self.false_names:.1%} of strangers' get a name"
        return f"{self.closest:.1%} of test recordings are closest to their speaker, {self.named:.1%} named{strangers}"


def release(run: RunFolder, kinds: Sequence[str]) -> dict[str, Live | Failure]:
    """Each that succeeds is then at `run.calibrated(kind)`."""
    due, speakers = [kind for kind in kinds if not run.live(kind).exists()], len(Dataset(run.work).speakers)
    twins = [
        (run, kind, twin)
        for kind in due
        if load_model(run.uncalibrated(kind)).metadata.calibration is None
        for twin in range(strangers.twin_count(speakers))
    ]
    if twins:
        log.info("calibrating, by training again with some speakers left out to play strangers")
    outcomes: dict[str, Live | Failure] = {}
    trials: dict[str, list[Trial]] = defaultdict(list)
    for place, outcome in sorted(attempt_all(strangers.twin_trials, twins)):
        if isinstance(outcome, Failure):
            outcomes[twins[place][1]] = outcome
        else:
            trials[twins[place][1]] += outcome
    due = [kind for kind in due if kind not in outcomes]
    outcomes |= {due[place]: live for place, live in attempt_all(_finish, [(run, k, trials[k]) for k in due])}
    return {kind: outcomes.get(kind) or msgspec.json.decode(run.live(kind).read_bytes(), type=Live) for kind in kinds}


def _finish(run: RunFolder, kind: str, of_twins: list[Trial]) -> Live:
    lesson, model = lesson_of(run, kind), load_model(run.uncalibrated(kind))
    if model.metadata.calibration is None:
        model = calibrated(model, strangers.calibrate(lesson, model, of_twins))
    data, rng = lesson.data, np.random.default_rng(run.options.seed)

    def audio(number: int) -> Floats:
        return np.concatenate(
            [data.audio(row) for row in range(data.recordings[number].first, data.recordings[number].end)]
        )

    def answers(numbers: list[int]) -> list[tuple[Answer, str]]:
        numbers = rng.permutation(numbers)[:_MAX_REPLAYS].tolist()
        found = replay(deployed(model), map(audio, numbers))[0] if numbers else []
        return [(answer, data.recordings[number].speaker) for answer, number in zip(found, numbers, strict=True)]

    known = answers([number for number in data.splits[0].test if data.truth[number] >= 0])
    unknown = answers([number for number in data.splits[0].test if data.truth[number] < 0])
    live = Live(
        closest=float(np.mean([answer.closest == speaker for answer, speaker in known])),
        named=float(np.mean([answer.speaker == speaker for answer, speaker in known])),
        false_names=float(np.mean([answer.ever_named for answer, _ in unknown])) if unknown else None,
    )
    save(run.calibrated(kind), model.graph)
    save(run.live(kind), msgspec.json.encode(live))
    return live
