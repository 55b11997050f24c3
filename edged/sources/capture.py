"""An open input device, and the ring between PortAudio's thread and the daemon's."""

import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from edged.arrays import Floats
from edged.audio import RATE_HZ, STEP_SAMPLES
from edged.errors import EdgedError
from edged.sources.devices import Device, permission_fix, portaudio

_RING_S = 2.0
# A resampler holds some samples back. With blocks of a whole step, every step would wait for the block after it.
_RESAMPLED_BLOCK_S = 0.02


class Block(NamedTuple):
    samples: Floats
    arrived: float
    lost_before: int
    """Samples that were dropped just before these."""


class CaptureRing:
    """Blocks of one size from one thread to another. When it is full, all but the newest are dropped."""

    def __init__(self, blocks: int, block_samples: int, channels: int) -> None:
        self._samples = np.zeros((blocks, block_samples, channels), np.float32)
        self._arrived, self._lost_before = [0.0] * blocks, [0] * blocks
        self._count = 0
        self._lock = threading.Lock()

    def put(self, samples: Floats, arrived: float, lost_before: int = 0) -> None:
        with self._lock:
            if self._count == len(self._samples):
                lost_before += sum(self._lost_before) + self._count * self._samples.shape[1]
                self._count = 0
            self._samples[self._count] = samples
            self._arrived[self._count], self._lost_before[self._count] = arrived, lost_before
            self._count += 1

    def take(self) -> list[Block]:
        with self._lock:
            count, self._count = self._count, 0
            return list(map(Block, self._samples[:count].copy(), self._arrived, self._lost_before))


class Capture:
    """Opens a device as 16 kHz mono if it offers that, and otherwise as it is. `wake` is called after each block."""

    def __init__(self, device: Device, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._last_arrived = time.monotonic()
        try:
            self._open(device, RATE_HZ, 1, STEP_SAMPLES)
        except portaudio().PortAudioError:
            try:
                self._open(device, device.rate_hz, device.channels, round(device.rate_hz * _RESAMPLED_BLOCK_S))
            except portaudio().PortAudioError as error:
                fix = permission_fix() or "stop any program that holds it"
                raise EdgedError(f"cannot open the microphone {device.name!r} ({error.args[0]}); {fix}") from error

    def start(self) -> None:
        try:
            self._stream.start()
        except portaudio().PortAudioError as error:
            raise EdgedError(f"the microphone does not start: {error.args[0]}") from error

    def close(self) -> None:
        """Blocks for as long as a stalled sound server does."""
        self._stream.close()

    def _open(self, device: Device, rate_hz: int, channels: int, block_samples: int) -> None:
        self.rate_hz, self.channels = rate_hz, channels
        self.ring = CaptureRing(round(_RING_S * rate_hz / block_samples), block_samples, channels)
        self._stream = portaudio().InputStream(rate_hz, block_samples, device.index, channels, callback=self._on_block)

    def _on_block(self, samples: Floats, count: int, _times: Any, status: Any) -> None:
        arrived = time.monotonic()
        # PortAudio says that it overflowed, but not by how much.
        lost = max(round((arrived - self._last_arrived) * self.rate_hz) - count, 1) if status.input_overflow else 0
        self._last_arrived = arrived
        self.ring.put(samples, arrived, lost)
        self._wake()
