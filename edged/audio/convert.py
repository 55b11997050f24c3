"""Turns audio of any rate and channel count into the engine's, a chunk at a time."""

from collections.abc import Iterable, Iterator

import numpy as np
import soxr

from edged.arrays import Floats
from edged.audio import RATE_HZ
from edged.errors import EdgedError

MIN_RATE_HZ, MAX_RATE_HZ = 4_000, 384_000
MAX_MIXED_CHANNELS = 64
# Float files sometimes hold integer-scaled samples. Beyond this a sample is corrupt, and its square may overflow.
_MAX_AMPLITUDE = 65_536.0
_MIX_BLOCK_S = 0.01


def sanitise(samples: Floats) -> Floats:
    """Silences NaNs and wild values, which would stay in a model's state for good."""
    valid = np.abs(samples) <= _MAX_AMPLITUDE
    return samples if valid.all() else np.where(valid, samples, np.float32(0))


class Downmixer:
    """Averages channels, first flipping any that has so far been in antiphase with the loudest."""

    def __init__(self, channels: int, block_samples: int) -> None:
        self._block_samples = block_samples
        self._held = np.zeros((0, channels), np.float32)
        self._covariance = np.zeros((channels, channels))

    def push(self, samples: Floats, last: bool) -> Floats:
        """[samples, channels] -> [samples]. Polarity is decided in fixed blocks, so chunking has no effect."""
        samples = np.concatenate([self._held, samples])
        count, channels = samples.shape
        if last:
            samples = np.pad(samples, ((0, -count % self._block_samples), (0, 0)))
        whole = len(samples) - len(samples) % self._block_samples
        self._held = samples[whole:]
        if not whole:
            return np.zeros(0, np.float32)
        blocks = np.ascontiguousarray(samples[:whole].reshape(-1, self._block_samples, channels).transpose(0, 2, 1))
        centred = blocks - blocks.mean(axis=2, keepdims=True)
        covariance = self._covariance + np.cumsum(centred @ centred.transpose(0, 2, 1), axis=0, dtype=np.float64)
        self._covariance = covariance[-1]
        power = covariance.diagonal(axis1=1, axis2=2)
        rows, loudest = np.arange(len(blocks)), power.argmax(axis=1)
        opposed = covariance[rows, loudest] < -0.5 * np.sqrt(power * power[rows, loudest, None])
        weights = np.where(opposed, np.float32(-1 / channels), np.float32(1 / channels))
        mixed: Floats = (weights[:, None] @ blocks).reshape(-1)[:count]
        return mixed


class Converter:
    """One stream's way from its own rate and channels to mono at 16 kHz."""

    def __init__(self, rate_hz: int, channels: int) -> None:
        if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
            raise EdgedError(f"the sample rate is {rate_hz} Hz; use {MIN_RATE_HZ} to {MAX_RATE_HZ} Hz")
        if not 1 <= channels <= MAX_MIXED_CHANNELS:
            raise EdgedError(f"the audio has {channels} channels; use 1 to {MAX_MIXED_CHANNELS}")
        self.rate_hz, self.channels = rate_hz, channels
        self._downmixer = Downmixer(channels, round(rate_hz * _MIX_BLOCK_S)) if channels > 1 else None
        self._resampler = soxr.ResampleStream(rate_hz, RATE_HZ, 1, "float32") if rate_hz != RATE_HZ else None

    def push(self, samples: Floats, last: bool = False) -> Floats:
        """[samples, channels] -> [samples at 16 kHz]."""
        samples = sanitise(samples)
        mono = self._downmixer.push(samples, last) if self._downmixer else samples[:, 0]
        if self._resampler:
            mono = self._resampler.resample_chunk(np.ascontiguousarray(mono), last)
        return mono

    def flush(self) -> Floats:
        """The samples still held back when the stream ends."""
        return self.push(np.zeros((0, self.channels), np.float32), last=True)


def rechunk(chunks: Iterable[Floats], size: int) -> Iterator[Floats]:
    """The same samples in chunks of `size`, and then what is left over."""
    held = np.zeros(0, np.float32)
    for chunk in chunks:
        held = np.concatenate([held, chunk])
        while len(held) >= size:
            yield held[:size]
            held = held[size:]
    if len(held):
        yield held
