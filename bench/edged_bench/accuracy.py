"""`edged bench accuracy`: the clip protocol."""

import contextlib
import itertools
import logging
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from edged.audio.decode import read_audio
from edged_bench.conditions import CLEAN, Condition
from edged_bench.corpus import Clip, Corpus, write_wav
from edged_bench.estimate import Estimate, estimate
from edged_bench.results import Metric, Row
from edged_bench.systems import Answer, System

log = logging.getLogger(__name__)

METRICS = {
    "closed_set": Metric("Closed set", "%"),
    "named": Metric("Named", "%"),
    "false_names": Metric("False names", "%"),
    "named_at_5": Metric("Named at 5% false names", "%"),
}
METHOD = (
    "Each test clip is a stream of its own. Its answer is its longest final event, and no event is a miss. "
    "Closed set: everyone is enrolled, and the closest speaker must be right. For the rest each fold is enrolled in "
    "turn, while the other's speakers are strangers. Named: enrolled speakers' clips given the right name. "
    "False names: strangers' clips given any name in any event. The peer embeds each whole clip and names it at a "
    "cosine of 0.6. Intervals are 95%, from resampling speakers."
)


def measure_clips(
    corpus: Corpus,
    systems: Sequence[System],
    conditions: Sequence[Condition],
    max_clips: int | None,
    extras: dict[str, list[Path]] | None = None,
) -> Iterator[Row]:
    """Clean audio uses every clip, and other conditions the same random `max_clips`. `extras` fill large galleries."""
    chosen = sorted(np.random.default_rng(0).permutation(len(corpus.tests))[:max_clips].tolist())
    for condition in conditions:
        clips = corpus.tests if condition is CLEAN else [corpus.tests[index] for index in chosen]
        fillers = dict(itertools.islice((extras or {}).items(), condition.enrolled or 0))
        if (condition.enrolled or 0) > min(map(len, corpus.folds)) + len(fillers):
            continue
        log.info("%s, %s %s: %d clips", corpus.name, condition.group, condition.level, len(clips))
        rng = np.random.default_rng(0)
        audio = [condition.apply(rng, clip.audio) for clip in clips]
        galleries = [_galleries(rng, corpus, clip.speaker, condition.enrolled, list(fillers)) for clip in clips]
        for system in systems:
            with _enrolment(corpus, condition) as enrolment:
                system.enrol(enrolment | fillers)
            outcomes = _Outcomes(clips, system.answer(audio, galleries))
            for group, level, rows in _parts(condition, clips):
                yield Row(corpus.name, group, level, system.name, len(rows), outcomes.figures(rows))


@contextlib.contextmanager
def _enrolment(corpus: Corpus, condition: Condition) -> Iterator[dict[str, list[Path]]]:
    if not condition.alters_enrolment:
        yield corpus.enrolment
        return
    with tempfile.TemporaryDirectory() as folder:
        rng, files = np.random.default_rng(0), (Path(folder, f"{number}.wav") for number in itertools.count())
        yield {
            name: [write_wav(next(files), condition.apply(rng, read_audio(path))) for path in paths]
            for name, paths in corpus.enrolment.items()
        }


def _galleries(
    rng: np.random.Generator, corpus: Corpus, speaker: str, size: int | None, fillers: list[str]
) -> list[tuple[str, ...]]:
    """Who is enrolled for a clip: in the closed set, with its speaker's fold, and with the other fold."""
    own, other = corpus.folds if speaker in corpus.folds[0] else corpus.folds[::-1]
    if size is None:
        return [tuple(corpus.enrolment), tuple(own), tuple(other)]
    known = sorted([speaker, *(name for name in rng.permutation(own).tolist() if name != speaker), *fillers][:size])
    return [tuple(known), tuple(known), tuple(sorted([*rng.permutation(other).tolist(), *fillers][:size]))]


def _parts(condition: Condition, clips: Sequence[Clip]) -> Iterator[tuple[str, str, np.ndarray]]:
    yield condition.group, condition.level, np.arange(len(clips))
    if condition is CLEAN:
        for group, labels in (("talking", [c.condition for c in clips]), ("sex", [c.sex for c in clips])):
            if len(levels := sorted(set(labels))) > 1:
                yield from ((group, level, np.flatnonzero(np.array(labels) == level)) for level in levels)


class _Outcomes:
    def __init__(self, clips: Sequence[Clip], answers: list[list[Answer]]) -> None:
        truth = self._speakers = np.array([clip.speaker for clip in clips])
        closed, enrolled, strange = zip(*answers, strict=True)
        self._shares = {
            "closed_set": np.array([answer.closest for answer in closed]) == truth,
            "named": np.array([answer.speaker for answer in enrolled]) == truth,
            "false_names": np.array([answer.ever_named for answer in strange]),
        }
        right = np.array([answer.closest for answer in enrolled]) == truth
        self._right_scores = np.where(right, [answer.score for answer in enrolled], -np.inf)
        self._stranger_scores = np.array([answer.score for answer in strange])

    def figures(self, part: np.ndarray) -> dict[str, Estimate]:
        def measure(drawn: np.ndarray) -> dict[str, float]:
            rows = part[drawn]
            threshold = np.sort(self._stranger_scores[rows])[-1 - int(0.05 * len(rows))]
            shares = self._shares | {"named_at_5": self._right_scores > threshold}
            return {name: float(np.mean(outcome[rows])) for name, outcome in shares.items()}

        return estimate(self._speakers[part].tolist(), measure)
