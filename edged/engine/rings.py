"""A preallocated ring of audio for each slot, read a step at a time."""

import numpy as np

from edged.arrays import Doubles, Flags, Floats, Indices
from edged.audio import STEP_SAMPLES

HISTORY_STEPS = 48
"""How far back a window model can be given audio."""
_UNREAD_STEPS = 16
MAX_WRITE_SAMPLES = (_UNREAD_STEPS - 1) * STEP_SAMPLES
"""What always fits once every full step has been read."""


class Rings:
    """A step also carries the stamp of the write that completed it, which callers use for its time of arrival."""

    def __init__(self, capacity: int, history_steps: int) -> None:
        self._history_steps, self._ring_steps = history_steps, history_steps + _UNREAD_STEPS
        self._ring_samples = self._ring_steps * STEP_SAMPLES
        self._samples = np.zeros((capacity, self._ring_samples), np.float32)
        self._steps = self._samples.reshape(capacity, self._ring_steps, STEP_SAMPLES)
        self._stamps = np.zeros((capacity, self._ring_steps))
        self.written = np.zeros(capacity, np.intp)
        self._read = np.zeros(capacity, np.intp)

    def clear(self, slot: int) -> None:
        self.written[slot] = self._read[slot] = 0

    def unread(self, slots: Indices) -> Indices:
        return self.written[slots] - self._read[slots]

    def fits(self, slots: Indices, samples: int) -> bool:
        return bool(self.unread(slots).max() + samples <= _UNREAD_STEPS * STEP_SAMPLES)

    def write(self, slots: Indices, samples: Floats, stamp: float) -> None:
        """Appends samples [slots, count], which must fit."""
        offsets = self.written[slots] % self._ring_samples
        count = samples.shape[1]
        for offset in (distinct := set(offsets.tolist())):  # streams that are fed together mostly share one
            rows = slice(None) if len(distinct) == 1 else offsets == offset
            first = min(count, self._ring_samples - offset)
            self._copy(slots[rows], offset, samples[rows, :first], stamp)
            if first < count:
                self._copy(slots[rows], 0, samples[rows, first:], stamp)
        self.written[slots] += count

    def ready_slots(self, held: Flags) -> Indices:
        """Slots that hold a full step of unread audio, and are not held."""
        return ((self.written - self._read >= STEP_SAMPLES) & ~held).nonzero()[0]

    def history(self, slot: int, first: int, end: int) -> Floats:
        """A copy of those steps from `first` up to `end` that have been read and are not too old."""
        read = self._read[slot] // STEP_SAMPLES
        first, end = max(first, read - self._history_steps, 0), min(end, read)
        return np.ravel(self._steps[slot, np.arange(first, end) % self._ring_steps])

    def read(self, slots: Indices) -> tuple[Floats, Indices, Doubles]:
        """Each slot's next step: its samples [slots, step samples], its number in the stream, and its stamp."""
        numbers = self._read[slots] // STEP_SAMPLES
        self._read[slots] += STEP_SAMPLES
        places = numbers % self._ring_steps
        return self._steps[slots, places], numbers, self._stamps[slots, places]

    def _copy(self, slots: Indices, offset: int, samples: Floats, stamp: float) -> None:
        end = offset + samples.shape[1]
        self._samples[slots, offset:end] = samples
        self._stamps[slots, offset // STEP_SAMPLES : end // STEP_SAMPLES] = stamp
