"""The turn tracker with a window model, which it asks only when that could change the answer.

A *look* embeds a young turn from its start. A *probe* embeds a turn's last steps, which either join the turn or
turn out to be the next speaker's.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from edged.arrays import Floats, Indices
from edged.calibration.values import Calibration
from edged.engine.changes import FULL_STEPS, LOOKBACK_STEPS, MIN_SIDE_STEPS, change_score
from edged.engine.encoder import Lap
from edged.engine.rings import HISTORY_STEPS
from edged.engine.tracker import Tracker
from edged.engine.turns import NAME_STEPS, Decision
from edged.model.models import Models
from edged.speakers.confidence import Match, Matcher
from edged.speakers.gallery import Gallery, unit

# These count steps of speech.
LOOK_STEPS = (NAME_STEPS, 6, 8, 12, 20, 30)
VOICEPRINT_STEPS = 20
"""What a named speaker's voiceprint is worth beside the turn itself, when a probe is compared with them."""
_PROBE_EVERY_STEPS = 15
_REST_STEPS = 3
_FINAL_LOOK_STEPS = 2

MARGIN_STEPS = 1
"""The gate can miss a soft start or end, so a window takes this much more where there is any."""
_SURE_MARGIN = 1.0
_NEXT_LOOK = np.array([next((look for look in LOOK_STEPS if look > n), 2**62) for n in range(LOOK_STEPS[-1] + 1)])


class _Question(NamedTuple):
    tail_steps: int
    """Of a probe. A look has none."""
    final: bool


class WindowTracker(Tracker):
    """A slot for which there is no room goes on by the stream model alone."""

    def __init__(
        self,
        capacity: int,
        models: Models,
        false_name_rate: float,
        lap: Lap,
        room: Callable[[], int],
        ask: Callable[[int, int, int], None],
    ) -> None:
        """`ask` takes a slot, and the numbers of a window's first step and of the one after its last."""
        super().__init__(capacity, models, false_name_rate, lap)
        assert models.window is not None and models.calibrations.window is not None
        self._calibration: Calibration = models.calibrations.window
        self._suspect_score = models.calibrations.stream.suspect_score
        self._room, self._ask = room, ask
        self._questions: dict[int, _Question] = {}
        self._windows = np.zeros((capacity, models.window.width), np.float32)  # unit embeddings times their steps
        self._window_steps = np.zeros(capacity)
        self._matches = Match(np.zeros(capacity, np.intp), np.zeros(capacity), np.zeros(capacity))
        # The turn's length when the window model was last asked, and when an answer was last added to it.
        self._asked_at, self._covered = np.zeros(capacity, np.intp), np.zeros(capacity, np.intp)
        self._doubted = np.zeros(capacity, bool)

    def use_gallery(self, gallery: Gallery) -> None:
        super().use_gallery(gallery)
        self._centres = gallery.window
        self._match_window = Matcher(gallery.window, self._calibration, self._false_name_rate)
        self._rematch(np.flatnonzero(self._covered))

    def hear(self, slots: Indices, numbers: Indices, embeddings: Floats) -> list[Decision]:
        totals, steps, cosines = self._turns.add(slots, numbers, embeddings)
        changes = self._score_changes(cosines, steps)
        asked_at, covered = self._asked_at[slots], self._covered[slots]
        rested = steps - asked_at >= _REST_STEPS
        suspect = (covered > 0) & ((changes.max(axis=1) > self._suspect_score) | self._doubted[slots])
        look = self._unsure(slots) & self._young(slots) & (steps >= _NEXT_LOOK[np.minimum(covered, LOOK_STEPS[-1])])
        stale = steps - covered >= _PROBE_EVERY_STEPS
        wanted = np.flatnonzero(look | (rested & (suspect | stale)))
        # Turns that the window model knows least about go first.
        granted = wanted[np.argsort(covered[wanted], kind="stable")][: max(self._room(), 0)]
        for row in granted.tolist():
            slot = int(slots[row])
            if suspect[row] and rested[row] and np.isfinite(changes[row].max()):
                self._put(slot, int(changes[row].argmax()) + 1)
            else:
                self._put(slot, 0 if look[row] else self._uncovered(slot))
        # Where the window model is following a turn, only it may find a change.
        following = (covered > 0) & ~stale
        following[np.setdiff1d(wanted, granted)] = False
        changes[following] = -np.inf
        rest = ~self.held[slots]
        return self._follow(slots[rest], totals[rest], steps[rest], changes[rest])

    def end(self, slots: Indices) -> list[Decision]:
        steps = self._evidence.steps[slots]
        fresh = steps - self._covered[slots]
        worth = (steps >= NAME_STEPS) & (fresh >= np.where(self._young(slots), _FINAL_LOOK_STEPS, MIN_SIDE_STEPS))
        for slot in slots[worth & self._unsure(slots)][: max(self._room(), 0)].tolist():
            self._put(slot, 0 if self._young(np.array([slot]))[0] else self._uncovered(slot), final=True)
        return self._finish(slots[~self.held[slots]])

    def answer(self, slot: int, embedding: Floats) -> list[Decision]:
        (tail_steps, final), slots = self._questions.pop(slot), np.array([slot])
        self.held[slot] = False
        steps, decisions = int(self._evidence.steps[slot]), []
        score = self._probe_score(slot, embedding, tail_steps) if tail_steps else -np.inf
        if score > 0:
            decisions = self._split(slots, np.array([tail_steps]))
            self._take(slot, embedding, tail_steps, replace=True)
        elif score > self._calibration.suspect_score and not final and steps - self._covered[slot] < LOOKBACK_STEPS:
            self._doubted[slot] = True
        elif tail_steps:
            self._take(slot, embedding, min(tail_steps, steps - int(self._covered[slot])), replace=False)
        else:
            self._take(slot, embedding, steps, replace=True)
        return decisions + (self._finish(slots) if final else self._announce(slots))

    def _unsure(self, slots: Indices) -> np.ndarray:
        """With nobody enrolled there is no name to be unsure of."""
        unsure = (self._covered[slots] == 0) | (self._matches.margin[slots] < _SURE_MARGIN)
        return np.asarray(unsure & (self._centres is not None))

    def _young(self, slots: Indices) -> np.ndarray:
        """Whether the turn's start will still be in the ring after the pause that ends it."""
        return np.asarray(self._turns.spoken[slots, 0] - self._turns.start[slots] < HISTORY_STEPS - 8)

    def _uncovered(self, slot: int) -> int:
        return min(int(self._evidence.steps[slot] - self._covered[slot]), LOOKBACK_STEPS)

    def _put(self, slot: int, tail_steps: int, final: bool = False) -> None:
        spoken = self._turns.spoken[slot]
        first = spoken[tail_steps - 1] if tail_steps else self._turns.start[slot] - MARGIN_STEPS
        self._ask(slot, int(first), int(spoken[0]) + 1 + MARGIN_STEPS)
        self._questions[slot] = _Question(tail_steps, final)
        self.held[slot], self._doubted[slot] = True, False
        self._asked_at[slot] = self._evidence.steps[slot]

    def _probe_score(self, slot: int, embedding: Floats, tail_steps: int) -> float:
        """Positive if the probe is of another speaker."""
        if not self._covered[slot] or self._evidence.steps[slot] - tail_steps < NAME_STEPS:
            return -np.inf
        reference, reference_steps = self._windows[slot], self._window_steps[slot]
        if (named := self._turns.decided[slot]) >= 0 and self._centres:
            reference = reference + VOICEPRINT_STEPS * self._centres.means[named]
            reference_steps += VOICEPRINT_STEPS
        cosine = float(unit(reference) @ embedding)
        score = change_score(self._calibration.change_weights, cosine, reference_steps, tail_steps)
        # The probe by itself, and the turn with the probe in it.
        embeddings = np.stack([embedding, self._windows[slot] + tail_steps * embedding])
        closest, log_odds, margin = self._match_window(embeddings, tail_steps + np.array([0, self._window_steps[slot]]))
        if named >= 0:
            loses_name = self._evidence.steps[slot] > LOOKBACK_STEPS and (closest[1] != named or log_odds[1] < 0)
            return np.inf if loses_name or (margin[0] >= 0 and closest[0] != named) else score
        return np.inf if margin[0] >= 0 and score > self._calibration.suspect_score else score

    def _take(self, slot: int, embedding: Floats, steps: int, replace: bool) -> None:
        kept = 0.0 if replace else min(1, (FULL_STEPS - steps) / max(self._window_steps[slot], 1))
        self._windows[slot] = kept * self._windows[slot] + steps * embedding
        self._window_steps[slot] = kept * self._window_steps[slot] + steps
        self._covered[slot] = self._asked_at[slot] = self._evidence.steps[slot]
        self._rematch(np.array([slot]))

    def _rematch(self, slots: Indices) -> None:
        match = self._match_window(self._windows[slots], self._window_steps[slots])
        for kept, new in zip(self._matches, match, strict=True):
            kept[slots] = new

    def _match(self, slots: Indices, totals: Floats, steps: Indices) -> Match:
        match = Match(self._matches.closest[slots], self._matches.log_odds[slots], self._matches.margin[slots])
        if (unseen := self._covered[slots] == 0).any():
            for column, new in zip(match, super()._match(slots[unseen], totals[unseen], steps[unseen]), strict=True):
                column[unseen] = new
        return match

    def _split(self, slots: Indices, tail_steps: Indices) -> list[Decision]:
        decisions = super()._split(slots, tail_steps)
        self._forget(slots)
        return decisions

    def _finish(self, slots: Indices) -> list[Decision]:
        decisions = super().end(slots)
        self._forget(slots)
        return decisions

    def _forget(self, slots: Indices) -> None:
        self._covered[slots] = self._asked_at[slots] = self._window_steps[slots] = self._doubted[slots] = 0
