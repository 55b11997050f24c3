"""The engine that the daemon, `identify` and the benches all run."""

import heapq
from collections.abc import Generator, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from edged.arrays import Doubles, Floats, Indices
from edged.audio import STEP_SAMPLES
from edged.engine.encoder import Encoder, Lap, no_lap
from edged.engine.rings import HISTORY_STEPS, MAX_WRITE_SAMPLES, Rings
from edged.engine.tracker import Tracker
from edged.engine.turns import Decision
from edged.engine.window_tracker import WindowTracker
from edged.engine.windows import ImmediateWindows, Windows
from edged.errors import EdgedError
from edged.model.provider import Runners
from edged.settings import DEFAULT_FALSE_NAME_RATE
from edged.speakers.gallery import Gallery

_NO_STAMPS = np.zeros(0)


class Step(NamedTuple):
    """What came of advancing some slots together."""

    decisions: list[Decision]
    stamps: Doubles = _NO_STAMPS
    """For each step that is now done, the stamp of the write that completed it."""
    closed: Sequence[int] = ()
    """Slots that are now free."""


class Engine:
    """Methods that return an iterator do their work as it is consumed, so a caller can send each step's decisions."""

    def __init__(
        self,
        runners: Runners,
        gallery: Gallery,
        false_name_rate: float = DEFAULT_FALSE_NAME_RATE,
        windows: Windows | None = None,
        lap: Lap = no_lap,
    ) -> None:
        """Without `windows`, a window model runs at once."""
        capacity, models = runners.capacity, runners.models
        self._lap = lap
        self._rings = Rings(capacity, HISTORY_STEPS if runners.window else 0)
        self._encoder = Encoder(runners, lap)
        if runners.window:
            self._windows = windows or ImmediateWindows(runners.window.embed)
            self._window_tracker = WindowTracker(capacity, models, false_name_rate, lap, self._windows.room, self._ask)
        self._tracker = self._window_tracker if runners.window else Tracker(capacity, models, false_name_rate, lap)
        self._asked = 0
        self._unfinished: dict[int, float] = {}  # the stamps of steps that wait for an answer
        self._free = list(range(capacity))  # a heap: low slots keep CUDA's batches small
        self._closing: dict[int, int] = {}  # where each one's audio ends, before any padding
        self._origins = [0] * capacity
        self._stamps = np.zeros(capacity)
        self.use_gallery(gallery)

    @property
    def free_slots(self) -> int:
        return len(self._free)

    def use_gallery(self, gallery: Gallery) -> None:
        self.gallery = gallery
        self._tracker.use_gallery(gallery)

    def open(self) -> int:
        """A slot with a fresh state and clock."""
        if not self._free:
            raise EdgedError(f"all {len(self._origins)} streams are in use; raise max-streams")
        slot = heapq.heappop(self._free)
        self._begin(slot, origin_samples=0)
        return slot

    def position(self, slot: int) -> int:
        """The index of the slot's next sample."""
        return self._origins[slot] + int(self._rings.written[slot])

    def write(self, slots: Indices, samples: Floats, stamp: float = 0.0) -> Iterator[Step]:
        """Takes samples [slots, any count], stepping only if the rings must make room. `drain` does the rest."""
        for start in range(0, samples.shape[1], MAX_WRITE_SAMPLES):
            piece = samples[:, start : start + MAX_WRITE_SAMPLES]
            while not self._rings.fits(slots, piece.shape[1]):
                yield from self._advance(wait=True)
            self._rings.write(slots, piece, stamp)

    def drain(self, wait: bool = False) -> Iterator[Step]:
        """Does all that can be done now, or with `wait`, all that there is to do."""
        while (yield from self._advance(wait)):
            pass

    def close(self, slot: int, stamp: float = 0.0) -> Iterator[Step]:
        """Takes no more audio. `drain` then ends the turn and frees the slot.

        A last part of a step is padded if it is at least half, and otherwise left out.
        """
        end, missing = self.position(slot), -int(self._rings.written[slot]) % STEP_SAMPLES
        if missing <= STEP_SAMPLES // 2:
            yield from self.write(np.array([slot]), np.zeros((1, missing), np.float32), stamp)
        self._closing[slot], self._stamps[slot] = end, stamp

    def skip(self, slot: int, samples: int, stamp: float = 0.0) -> Iterator[Step]:
        """Audio was lost: ends the turn, and starts afresh that much later."""
        resume_at = self.position(slot) + samples
        yield from self.close(slot, stamp)
        while slot in self._closing:
            for step in self._advance(wait=True):
                yield step._replace(closed=[other for other in step.closed if other != slot])
        self._free.remove(slot)
        heapq.heapify(self._free)
        self._begin(slot, resume_at)

    def _advance(self, wait: bool) -> Generator[Step, None, bool]:
        """Takes any answers, steps once, and frees what has ended. Returns whether there was anything to do."""
        busy = False
        slots = self._rings.ready_slots(self._tracker.held)
        if self._asked and (answers := self._windows.answers(wait and not len(slots))):
            self._asked -= len(answers)
            self._lap("window model")
            step = self._step([d for answer in answers for d in self._window_tracker.answer(*answer)])
            yield step._replace(stamps=np.array([self._unfinished.pop(s) for s, _ in answers if s in self._unfinished]))
            slots, busy = self._rings.ready_slots(self._tracker.held), True
        if len(slots):
            yield self._hear(slots)
        if self._closing and (ended := self._end_closing()):
            yield ended
            busy = True
        return busy or bool(len(slots))

    def _hear(self, slots: Indices) -> Step:
        pcm, numbers, stamps = self._rings.read(slots)
        self._stamps[slots] = stamps
        self._lap("ring")
        speech, embeddings, paused = self._encoder.step(slots, pcm)
        decisions = self._tracker.end(paused) if len(paused) else []
        if len(embeddings):
            decisions += self._tracker.hear(slots[speech], numbers[speech], embeddings)
        if self._asked and (held := self._tracker.held[slots]).any():
            self._unfinished.update(zip(slots[held].tolist(), stamps[held].tolist(), strict=True))
            stamps = stamps[~held]
        return self._step(decisions)._replace(stamps=stamps)

    def _end_closing(self) -> Step | None:
        slots = np.array(sorted(self._closing))
        slots = slots[~self._tracker.held[slots] & (self._rings.unread(slots) < STEP_SAMPLES)]
        if not len(slots):
            return None
        step = self._step(self._tracker.end(slots))._replace(closed=slots[~self._tracker.held[slots]].tolist())
        for slot in step.closed:
            del self._closing[slot]
            heapq.heappush(self._free, slot)
        return step

    def _begin(self, slot: int, origin_samples: int) -> None:
        self._rings.clear(slot)
        self._encoder.reset(np.array([slot]))
        self._origins[slot] = origin_samples

    def _ask(self, slot: int, first: int, end: int) -> None:
        self._asked += 1
        self._windows.ask(slot, self._rings.history(slot, first, end))

    def _step(self, decisions: list[Decision]) -> Step:
        return Step([self._in_samples(decision) for decision in decisions])

    def _in_samples(self, decision: Decision) -> Decision:
        slot, origin = decision.slot, self._origins[decision.slot]
        start, end = origin + decision.start * STEP_SAMPLES, origin + decision.end * STEP_SAMPLES
        return decision._replace(
            start=start, end=min(end, self._closing.get(slot, end)), stamp=float(self._stamps[slot])
        )
