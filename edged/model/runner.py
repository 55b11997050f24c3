"""Steps a stateful model for many slots."""

from typing import Protocol

import numpy as np
import onnxruntime as ort

from edged.arrays import Floats, Indices

# Larger batches fall out of the cache, and onnxruntime never gives back the memory that they took.
_CPU_BATCH = 32
_OUTPUTS = ["output", "next_state"]


class Runner(Protocol):
    def step(self, slots: Indices, pcm: Floats) -> Floats:
        """Advances `slots`, which ascend, by pcm [slots, step samples], and returns [slots, width]."""

    def reset(self, slots: Indices) -> None:
        """Gives `slots` a fresh state."""


class CpuRunner:
    """Keeps the state in NumPy, and runs only the slots that step."""

    def __init__(self, session: ort.InferenceSession, capacity: int) -> None:
        self._session = session
        self._state = np.zeros((capacity, session.get_inputs()[1].shape[1]), np.float32)

    def step(self, slots: Indices, pcm: Floats) -> Floats:
        if len(slots) > _CPU_BATCH:
            batches = [slice(start, start + _CPU_BATCH) for start in range(0, len(slots), _CPU_BATCH)]
            return np.concatenate([self.step(slots[batch], pcm[batch]) for batch in batches])
        output: Floats
        output, self._state[slots] = self._session.run(_OUTPUTS, {"pcm": pcm, "state": self._state[slots]})
        return output

    def reset(self, slots: Indices) -> None:
        self._state[slots] = 0
