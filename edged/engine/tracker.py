"""The turn tracker: follows each slot's turn, and decides who is speaking."""

from typing import NamedTuple

import numpy as np

from edged.arrays import Floats, Indices
from edged.engine.changes import FULL_STEPS, LOOKBACK_STEPS, ChangeScorer, Evidence
from edged.engine.encoder import Lap, no_lap
from edged.events import State
from edged.model.calibration import Calibration
from edged.speakers.gallery import Gallery

# All of these count steps of speech.
ANNOUNCE_STEPS = 3  # less is a click or a breath
NAME_STEPS = 5
UNKNOWN_STEPS = 15
REPEAT_STEPS = 10

# A name is kept while it is more likely right than wrong, so that it does not flicker at the threshold.
_KEEP_CONFIDENCE = 0.5
# A decision is a speaker's index, or one of these.
_UNANNOUNCED, _PENDING, _UNKNOWN = -3, -2, -1


class Decision(NamedTuple):
    slot: int
    start: int
    end: int
    """`start` and `end` count steps as they leave the tracker, and samples as they leave the engine."""
    final: bool
    state: State
    closest: str | None
    confidence: float
    stamp: float = 0.0


class Tracker:
    def __init__(
        self, capacity: int, width: int, calibration: Calibration, gallery: Gallery, lap: Lap = no_lap
    ) -> None:
        self._calibration, self._gallery, self._lap = calibration, gallery, lap
        self._evidence = Evidence(capacity, width)
        self._score_changes = ChangeScorer(calibration.change_weights)
        self._start = np.zeros(capacity, np.intp)
        self._spoken = np.zeros((capacity, LOOKBACK_STEPS + 1), np.intp)  # numbers of speech steps, newest first
        self._decided = np.full(capacity, _UNANNOUNCED)
        self._repeat_at = np.zeros(capacity, np.intp)
        self.use_gallery(gallery)

    def use_gallery(self, gallery: Gallery) -> None:
        """Open turns keep their names, unless those have gone."""
        indices = {name: index for index, name in enumerate(gallery.names)}
        named = self._decided >= 0
        self._decided[named] = [indices.get(self._gallery.names[old], _UNANNOUNCED) for old in self._decided[named]]
        self._gallery = gallery
        self._name_confidence = self._calibration.name_confidence(len(gallery.names))

    def hear(self, slots: Indices, numbers: Indices, embeddings: Floats) -> list[Decision]:
        """Takes a step of speech for each slot, with its number in the stream."""
        totals, steps, cosines = self._evidence.add(slots, embeddings)
        self._spoken[slots, 1:] = self._spoken[slots, :-1]
        self._spoken[slots, 0] = numbers
        starting = steps == 1
        self._start[slots[starting]] = numbers[starting]
        changes = self._score_changes(cosines, steps)
        self._lap("turn tracker")
        closest, confidence, decided = self._judge(slots, totals, steps)
        self._lap("speaker layer")

        # A long turn that loses its name has had a change too gradual to score.
        before = self._decided[slots]
        changed = (changes.max(axis=1) > 0) | ((before >= 0) & (decided != before) & (steps > LOOKBACK_STEPS))
        decisions = []
        if changed.any():
            decisions = self._split(slots[changed], changes[changed].argmax(axis=1) + 1)
            steps, before = self._evidence.steps[slots], self._decided[slots]
            closest, confidence, decided = self._judge(slots, self._evidence.total[slots], steps)

        due = (steps >= ANNOUNCE_STEPS) & ((decided != before) | (steps >= self._repeat_at[slots]))
        if due.any():
            slots = slots[due]
            self._decided[slots], self._repeat_at[slots] = decided[due], steps[due] + REPEAT_STEPS
            decisions += self._report(slots, numbers[due], closest[due], confidence[due], decided[due], final=False)
        self._lap("turn tracker")
        return decisions

    def end(self, slots: Indices) -> list[Decision]:
        """Ends whatever turns these slots have."""
        heard = slots[self._evidence.steps[slots] >= ANNOUNCE_STEPS]
        decisions = self._conclude(
            heard, self._evidence.total[heard], self._evidence.steps[heard], self._spoken[heard, 0]
        )
        self._evidence.clear(slots)
        return decisions

    def _split(self, slots: Indices, tail_steps: Indices) -> list[Decision]:
        heads, head_steps = self._evidence.split(slots, tail_steps)
        decisions = self._conclude(slots, heads, head_steps, self._spoken[slots, tail_steps])
        self._start[slots] = self._spoken[slots, tail_steps - 1]
        return decisions

    def _conclude(self, slots: Indices, totals: Floats, steps: Indices, last: Indices) -> list[Decision]:
        closest, confidence, decided = self._judge(slots, totals, steps)
        self._decided[slots] = _UNANNOUNCED
        return self._report(slots, last, closest, confidence, np.maximum(decided, _UNKNOWN), final=True)

    def _judge(self, slots: Indices, totals: Floats, steps: Indices) -> tuple[Indices, np.ndarray, Indices]:
        """The closest speaker, the confidence in them, and the decision."""
        closest, confidence = self._gallery.match(
            totals, np.minimum(steps, FULL_STEPS), self._calibration.match_weights
        )
        before = self._decided[slots]
        needed = np.where(closest == before, _KEEP_CONFIDENCE, self._name_confidence)
        nameless = np.where((steps < UNKNOWN_STEPS) & (before < _UNKNOWN), _PENDING, _UNKNOWN)
        return closest, confidence, np.where((confidence >= needed) & (steps >= NAME_STEPS), closest, nameless)

    def _report(
        self, slots: Indices, last: Indices, closest: Indices, confidence: np.ndarray, decided: Indices, final: bool
    ) -> list[Decision]:
        names = self._gallery.names
        columns = (column.tolist() for column in (slots, self._start[slots], last + 1, decided, closest, confidence))
        return [
            Decision(slot, start, end, final, _state(decision), names[index] if names else None, chance)
            for slot, start, end, decision, index, chance in zip(*columns, strict=True)
        ]


def _state(decision: int) -> State:
    return "identified" if decision >= 0 else "pending" if decision == _PENDING else "unknown"
