"""Teaches a network which steps hold speech: the batches, and the loss."""

import itertools
from collections.abc import Sequence

import keras
import numpy as np
import soxr
from keras import ops
from scipy import fft

from edged.arrays import Floats
from edged.audio import RATE_HZ, STEP_SAMPLES
from edged.audio.simulate import coloured_noise, rms, stressed, whispered
from edged_training.augment import Scenes, loop_crop, pick
from edged_training.corpus import Clip
from edged_training.synthetic import beeps, clicks, hum, music
from edged_training.zoo.layers import Tensor

_BACKGROUND_POOL = 2_400
_SPEECH_RANGE_DB = 32
_FRAME_SAMPLES = 320


class GateTask(keras.Layer):
    """Clips scattered over backgrounds. A step's label comes from the clean clip's energy."""

    steps = 80
    batch = 32

    def __init__(
        self, rng: np.random.Generator, clips: Sequence[Clip], noises: Sequence[Floats], rooms: Sequence[Floats]
    ) -> None:
        super().__init__(dtype="float32")
        samples = self.steps * STEP_SAMPLES
        self._sounds = _Sounds(rng, clips, noises, samples)
        self._scenes = Scenes(rng, samples, noises, rooms)

    def build(self, output_shape: tuple[int, ...]) -> None:
        pass

    def draw(self, rng: np.random.Generator) -> tuple[Floats, dict[str, np.ndarray]]:
        """A batch of PCM, and its targets."""
        pcm = np.zeros((self.batch, self.steps * STEP_SAMPLES), np.float32)
        speech = np.zeros((self.batch, self.steps), np.float32)
        for row in range(self.batch):
            level = 1.0
            if rng.random() < 0.7:
                voice, speech[row] = self._sounds.voices(rng)
                pcm[row] = self._scenes.colour(rng, voice) if rng.random() < 0.5 else voice
                level = rms(pcm[row]) / np.sqrt(max(speech[row].mean(), 0.02))
            if rng.random() < 0.88:
                pcm[row] += self._sounds.background(rng) * np.float32(level * 10 ** (-rng.uniform(-2, 35) / 20))
            pcm[row] *= np.float32(10 ** (rng.uniform(-60, -18) / 20) / max(rms(pcm[row]), 1e-6))
            if rng.random() < 0.3:
                pcm[row] = np.round(pcm[row] * 32_768) / 32_768
        return pcm, {"speech": speech}

    def call(self, output: Tensor, targets: dict[str, Tensor], progress: Tensor) -> Tensor:
        return ops.mean(ops.binary_crossentropy(targets["speech"], output[..., 0], from_logits=True))


class _Sounds:
    def __init__(self, rng: np.random.Generator, clips: Sequence[Clip], noises: Sequence[Floats], samples: int) -> None:
        self._clips, self._samples = clips, samples
        shares = np.sqrt([len(clip.samples) * (1 if clip.condition == "neutral" else 3) for clip in clips])
        self._cumulative_shares = np.cumsum(shares / shares.sum())
        self._backgrounds = []
        for _ in range(_BACKGROUND_POOL):
            if rng.random() < 0.6:  # at another speed, a dog or a baby is another dog or baby
                crop = loop_crop(
                    rng,
                    pick(rng, noises),
                    fft.next_fast_len(int(samples * 2 ** rng.uniform(-0.5, 0.5))),
                )
                sound = fft.irfft(fft.rfft(crop), samples)
            else:
                sound = (music, music, music, beeps, clicks, hum, _hiss, _hiss)[rng.integers(8)](rng, samples)
            self._backgrounds.append(np.asarray(sound / rms(sound), np.float32))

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
            track[at : at + length] = audio[:length] * np.float32(10 ** (rng.uniform(-8, 8) / 20) / rms(audio))
            at += length + int(rng.exponential(1.0) * RATE_HZ)
        return track, (active.reshape(-1, STEP_SAMPLES).mean(axis=1) > 0.3).astype(np.float32)

    def background(self, rng: np.random.Generator) -> Floats:
        """One to three sounds. Some start or stop part of the way, so that a sudden sound is not taken for speech."""
        total = np.zeros(self._samples, np.float32)
        for layer in range(rng.integers(1, 4)):
            sound = np.roll(pick(rng, self._backgrounds), rng.integers(self._samples))
            if rng.random() < 0.35:
                start, end = np.sort(rng.integers(self._samples, size=2))
                sound[:start] = sound[end:] = 0
            total += sound * np.float32(10 ** (-rng.uniform(0, 30) / 20) if layer else 1)
        return total


def _hiss(rng: np.random.Generator, samples: int) -> Floats:
    return coloured_noise(rng, samples, rng.uniform(-0.5, 2.5))


def _active(audio: Floats) -> Floats:
    """1 for each sample of speech in a trimmed clip: near its peak, above its own noise, or in a gap under 120 ms."""
    frames = np.pad(audio, (0, -len(audio) % _FRAME_SAMPLES)).reshape(-1, _FRAME_SAMPLES)
    db = 10 * np.log10(np.square(np.diff(frames)).mean(axis=1) + frames.var(axis=1) * 0.1 + 1e-12)
    loud = db > max(db.max() - _SPEECH_RANGE_DB, min(np.percentile(db, 5) + 6, db.max() - 20))
    marks = np.flatnonzero(loud)
    for start, end in itertools.pairwise(marks):
        loud[start:end] |= end - start <= 6
    return np.repeat(loud.astype(np.float32), _FRAME_SAMPLES)
