"""What the gate learns from: speech scattered over sounds that are not speech."""

import functools
import itertools
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import soxr
from scipy import fft

from edged.arrays import Floats
from edged.audio import RATE_HZ, STEP_SAMPLES
from edged.audio.simulate import coloured_noise, rms, stressed, whispered
from edged_training.augment import Scenes, loop_crop, pick
from edged_training.bundled.synthetic import beeps, calls, clicks, hum, music, rustle
from edged_training.corpus import Clip, Material

_BACKGROUND_POOL = 2_000
_BRIDGED_FRAMES = 11
_SPEECH_RANGE_DB = 32
_FRAME_SAMPLES = 320


class GateCrops:
    """A step's label comes from the clean clip's energy."""

    steps: ClassVar[int] = 80

    def __init__(self, rng: np.random.Generator, material: Material) -> None:
        samples = self.steps * STEP_SAMPLES
        self._sounds = _Sounds(rng, material.training, material.noises, samples)
        self._scenes = Scenes(rng, samples, material.noises, material.rooms)

    def render(self, rng: np.random.Generator) -> tuple[Floats, np.ndarray]:
        pcm, speech = np.zeros(self.steps * STEP_SAMPLES, np.float32), np.zeros(self.steps, np.float32)
        level = 1.0
        if rng.random() < 0.72:
            voice, speech = self._sounds.voices(rng)
            pcm = self._scenes.colour(rng, voice) if rng.random() < 0.5 else voice
            level = rms(pcm) / np.sqrt(max(speech.mean(), 0.02))
        if rng.random() < 0.88:
            background = self._sounds.background(rng)
            background = self._scenes.colour(rng, background) if rng.random() < 0.5 else background
            pcm += background * np.float32(level * 10 ** (-rng.uniform(-3, 32) / 20) / rms(background))
        pcm *= np.float32(10 ** (rng.uniform(-60, -18) / 20) / max(rms(pcm), 1e-6))
        return np.asarray(np.round(pcm * 32_768) / 32_768 if rng.random() < 0.3 else pcm, np.float32), speech


class _Sounds:
    def __init__(self, rng: np.random.Generator, clips: Sequence[Clip], noises: Sequence[Floats], samples: int) -> None:
        self._clips, self._samples = clips, samples
        shares = np.sqrt([len(clip.samples) * (1 if clip.condition == "neutral" else 3) for clip in clips])
        self._cumulative_shares = np.cumsum(shares / shares.sum())
        self._noises, self._seed = noises, int(rng.integers(2**32))
        self._sound = functools.cache(self._make_sound)

    def _make_sound(self, index: int) -> Floats:
        rng, samples = np.random.default_rng([self._seed, index]), self._samples
        if rng.random() < 0.55:  # at another speed, a dog or a baby is another dog or baby
            length = fft.next_fast_len(int(samples * 2 ** rng.triangular(-1, 0, 1)), True)
            sound = fft.irfft(fft.rfft(loop_crop(rng, pick(rng, self._noises), length)), samples)
            sound = sound[::-1] if rng.random() < 0.25 else sound
        else:
            makers = (music, music, music, beeps, clicks, clicks, hum, _hiss, calls, rustle, rustle, rustle)
            sound = pick(rng, makers)(rng, samples)
        return np.asarray(sound / rms(sound), np.float32)

    def voices(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Clips with pauses between, and each step's label."""
        track = np.zeros(self._samples, np.float32)
        active = np.zeros(self._samples, np.float32)
        at = int(rng.uniform(0, 0.15) * RATE_HZ * (rng.random() < 0.5))
        at += 0 if rng.random() < 0.5 else int(rng.uniform(0, 0.7) * self._samples)
        while at < self._samples - _FRAME_SAMPLES:
            audio = self._clips[int(np.searchsorted(self._cumulative_shares, rng.random()))].audio[: 5 * RATE_HZ]
            if rng.random() < 0.3:  # slower, as when a vowel is drawn out, or faster
                audio = soxr.resample(audio, RATE_HZ * rng.uniform(0.75, 1.3), RATE_HZ, "LQ")
            if (manner := rng.random()) < 0.25:
                audio = stressed(audio, rng.uniform(1.1, 2.1), rng.uniform(0, 14))
            length = min(len(audio), self._samples - at)
            active[at : at + length] = _active(audio)[:length]
            if manner > 0.94:
                audio = whispered(rng, audio)
            track[at : at + length] = audio[:length] * np.float32(10 ** (rng.uniform(-10, 10) / 20) / rms(audio))
            at += length + int(rng.exponential(1.0) * RATE_HZ)
        return track, (active.reshape(-1, STEP_SAMPLES).mean(axis=1) > 0.3).astype(np.float32)

    def background(self, rng: np.random.Generator) -> Floats:
        """One to three sounds. Some start or stop part of the way, so that a sudden sound is not taken for speech."""
        total = np.zeros(self._samples, np.float32)
        for layer in range(rng.integers(1, 4)):
            sound = np.roll(self._sound(int(rng.integers(_BACKGROUND_POOL))), rng.integers(self._samples))
            if rng.random() < 0.35:
                start, end = np.sort(rng.integers(self._samples, size=2))
                sound[:start] = sound[end:] = 0
            total += sound * np.float32(10 ** (-rng.uniform(0, 30) / 20) if layer else 1)
        return total


def _hiss(rng: np.random.Generator, samples: int) -> Floats:
    return coloured_noise(rng, samples, rng.uniform(-0.5, 2.5))


def _active(audio: Floats) -> Floats:
    """1 for each sample of speech in a trimmed clip: near its peak, above its own noise, or in a gap under 220 ms."""
    frames = np.pad(audio, (0, -len(audio) % _FRAME_SAMPLES)).reshape(-1, _FRAME_SAMPLES)
    db = 10 * np.log10(np.square(np.diff(frames)).mean(axis=1) + frames.var(axis=1) * 0.1 + 1e-12)
    loud = db > max(db.max() - _SPEECH_RANGE_DB, min(np.percentile(db, 5) + 6, db.max() - 20))
    marks = np.flatnonzero(loud)
    for start, end in itertools.pairwise(marks):
        loud[start:end] |= end - start <= _BRIDGED_FRAMES
    return np.repeat(loud.astype(np.float32), _FRAME_SAMPLES)
