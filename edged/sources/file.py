"""`file:PATH`, played at the pace of a microphone."""

import logging
import time

import numpy as np

from edged.audio import RATE_HZ, STEP_SAMPLES
from edged.audio.convert import rechunk
from edged.audio.decode import read_chunks
from edged.errors import EdgedError
from edged.sources.base import Sink, Source

log = logging.getLogger(__name__)


class FileSource(Source):
    def __init__(self, stream: str, path: str) -> None:
        self._stream = stream
        self._chunks = read_chunks(path)
        self._steps = rechunk(self._chunks, STEP_SAMPLES)
        self._next = next(self._steps, None)  # so that a bad file fails before the daemon is ready
        self._played_samples = 0

    def start(self, sink: Sink) -> None:
        self._slot = sink.open(self._stream)
        self._started = time.monotonic()

    def due(self) -> float:
        # Decoding here, between steps, keeps it out of a step's latency.
        if self._next is None:
            try:
                self._next = next(self._steps, None)
            except EdgedError as error:
                log.error("%s", error)
                self.failed = True
        return self._started + (self._played_samples + (0 if self._next is None else len(self._next))) / RATE_HZ

    def pump(self, sink: Sink) -> None:
        arrived = self.due()
        if self._next is None:
            sink.close(self._slot, "lost" if self.failed else "closed")
            self.ended = True
        else:
            sink.write(np.array([self._slot]), self._next[None], arrived)
            self._played_samples += len(self._next)
            self._next = None

    def close(self) -> None:
        self._chunks.close()
