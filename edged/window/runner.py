"""Runs a window model."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import onnxruntime as ort

from edged.arrays import Floats
from edged.speakers.gallery import unit


class WindowRunner:
    def __init__(self, session: ort.InferenceSession, batch: int) -> None:
        self._session, self.batch = session, batch

    def embed(self, windows: Sequence[Floats]) -> Floats:
        """Unit embeddings [windows, width] of windows of whole steps. Those of one length run together."""
        by_length = defaultdict(list)
        for index, window in enumerate(windows):
            by_length[len(window)].append(index)
        found: dict[int, Floats] = {}
        for indices in by_length.values():
            for start in range(0, len(indices), self.batch):
                rows = indices[start : start + self.batch]
                (outputs,) = self._session.run(None, {"pcm": np.stack([windows[row] for row in rows])})
                found.update(zip(rows, outputs, strict=True))
        return unit(np.stack([found[index] for index in range(len(windows))]))
