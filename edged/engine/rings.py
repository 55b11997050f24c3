"""A preallocated ring of audio for each slot, read a step at a time."""

import numpy as np

from edged.arrays import Doubles, Floats, Indices
from edged.audio import STEP_SAMPLES

RING_STEPS = 16
_RING_SAMPLES = RING_STEPS * STEP_SAMPLES
MAX_WRITE_SAMPLES = _RING_SAMPLES - STEP_SAMPLES
"""What always fits once every full step has been read."""


class Rings:
    """A step also carries the stamp of the write that completed it, which callers use for its time of arrival."""

    def __init__(self, capacity: int) -> None:
        self._samples = np.zeros((capacity, _RING_SAMPLES), np.float32)
        self._steps = self._samples.reshape(capacity, RING_STEPS, STEP_SAMPLES)
        self._stamps = np.zeros((capacity, RING_STEPS))
        self.written = np.zeros(capacity, np.intp)
        self._read = np.zeros(capacity, np.intp)

    def clear(self, slot: int) -> None:
        self.written[slot] = self._read[slot] = 0

    def fits(self, slots: Indices, samples: int) -> bool:
        return bool((self.written[slots] - self._read[slots]).max() + samples <= _RING_SAMPLES)

    def write(self, slots: Indices, samples: Floats, stamp: float) -> None:
        """Appends samples [slots, count], which must fit."""
        offsets = self.written[slots] % _RING_SAMPLES
        count = samples.shape[1]
        for offset in (distinct := set(offsets.tolist())):  # streams that are fed together mostly share one
            rows = slice(None) if len(distinct) == 1 else offsets == offset
            first = min(count, _RING_SAMPLES - offset)
            self._copy(slots[rows], offset, samples[rows, :first], stamp)
            if first < count:
                self._copy(slots[rows], 0, samples[rows, first:], stamp)
        self.written[slots] += count

    def ready_slots(self) -> Indices:
        """Slots that hold a full step of unread audio."""
        return (self.written - self._read >= STEP_SAMPLES).nonzero()[0]

    def read(self, slots: Indices) -> tuple[Floats, Indices, Doubles]:
        """Each slot's next step: its samples [slots, step samples], its number in the stream, and its stamp."""
        numbers = self._read[slots] // STEP_SAMPLES
        self._read[slots] += STEP_SAMPLES
        places = numbers % RING_STEPS
        return self._steps[slots, places], numbers, self._stamps[slots, places]

    def _copy(self, slots: Indices, offset: int, samples: Floats, stamp: float) -> None:
        end = offset + samples.shape[1]
        self._samples[slots, offset:end] = samples
        self._stamps[slots, offset // STEP_SAMPLES : end // STEP_SAMPLES] = stamp
