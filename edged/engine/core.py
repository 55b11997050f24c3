"""The engine that the daemon, `identify` and the benches all run."""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from edged.arrays import Doubles, Floats, Indices
from edged.audio import STEP_SAMPLES
from edged.engine.encoder import Encoder, Lap, no_lap
from edged.engine.rings import MAX_WRITE_SAMPLES, Rings
from edged.engine.tracker import Decision, Tracker
from edged.errors import EdgedError
from edged.model.provider import Runners
from edged.speakers.gallery import Gallery


class Step(NamedTuple):
    """What came of advancing some slots together."""

    decisions: list[Decision]
    stamps: Doubles
    """For each slot that advanced, the stamp of the write that completed its step."""


class Engine:
    """Methods that return an iterator do their work as it is consumed, so a caller can send each step's decisions."""

    def __init__(self, runners: Runners, gallery: Gallery, lap: Lap = no_lap) -> None:
        self._capacity, self._lap = runners.capacity, lap
        self._rings = Rings(runners.capacity)
        self._encoder = Encoder(runners, lap)
        self._tracker = Tracker(runners.capacity, runners.models.stream.width, runners.models.calibration, gallery, lap)
        self._free = list(range(runners.capacity))  # a heap: low slots keep CUDA's batches small
        self._origins = [0] * runners.capacity
        self._stamps = np.zeros(runners.capacity)

    @property
    def free_slots(self) -> int:
        return len(self._free)

    def use_gallery(self, gallery: Gallery) -> None:
        self._tracker.use_gallery(gallery)

    def open(self) -> int:
        """A slot with a fresh state and clock."""
        if not self._free:
            raise EdgedError(f"all {self._capacity} streams are in use; raise max-streams")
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
            if not self._rings.fits(slots, piece.shape[1]):
                yield from self.drain()
            self._rings.write(slots, piece, stamp)

    def drain(self) -> Iterator[Step]:
        """Steps until no slot holds a full step."""
        while len(slots := self._rings.ready_slots()):
            pcm, numbers, stamps = self._rings.read(slots)
            self._stamps[slots] = stamps
            self._lap("ring")
            speech, embeddings, paused = self._encoder.step(slots, pcm)
            decisions = self._tracker.end(paused) if len(paused) else []
            if len(embeddings):
                decisions += self._tracker.hear(slots[speech], numbers[speech], embeddings)
            yield Step([self._in_samples(decision) for decision in decisions], stamps)

    def skip(self, slot: int, samples: int, stamp: float = 0.0) -> Iterator[Step]:
        """Audio was lost: ends the turn, and starts afresh that much later."""
        resume_at = self.position(slot) + samples
        yield from self._finish(slot, stamp)
        self._begin(slot, resume_at)

    def close(self, slot: int, stamp: float = 0.0) -> Iterator[Step]:
        """Ends the turn and frees the slot."""
        yield from self._finish(slot, stamp)
        heapq.heappush(self._free, slot)

    def _begin(self, slot: int, origin_samples: int) -> None:
        self._rings.clear(slot)
        self._encoder.reset(np.array([slot]))
        self._origins[slot] = origin_samples

    def _finish(self, slot: int, stamp: float) -> Iterator[Step]:
        """A last part of a step is padded if it is at least half, and otherwise left out."""
        slots, end = np.array([slot]), self.position(slot)
        missing = -int(self._rings.written[slot]) % STEP_SAMPLES
        if missing <= STEP_SAMPLES // 2:
            yield from self.write(slots, np.zeros((1, missing), np.float32), stamp)
        for step in self.drain():
            yield step._replace(decisions=[_within(d, end) if d.slot == slot else d for d in step.decisions])
        self._stamps[slot] = stamp
        yield Step([_within(self._in_samples(d), end) for d in self._tracker.end(slots)], np.zeros(0))

    def _in_samples(self, decision: Decision) -> Decision:
        origin = self._origins[decision.slot]
        return decision._replace(
            start=origin + decision.start * STEP_SAMPLES,
            end=origin + decision.end * STEP_SAMPLES,
            stamp=float(self._stamps[decision.slot]),
        )


def _within(decision: Decision, end: int) -> Decision:
    return decision._replace(end=min(decision.end, end))
