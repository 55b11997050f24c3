"""What the stream model learns from: crops of one voice, calm or raised, in a random scene."""

from collections import defaultdict
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from scipy import fft

from edged.arrays import Floats
from edged.audio import STEP_SAMPLES
from edged.audio.simulate import stressed, stretched
from edged_training.augment import Scenes, loop_crop, pick
from edged_training.corpus import Clip, Material, by_speaker

# A voice played at another speed is another speaker, which multiplies a small corpus's speakers by five.
SPEEDS = (0.84, 0.92, 1.0, 1.08, 1.17)
_SPEED_SHARES = (0.14, 0.21, 0.3, 0.21, 0.14)
_RAISED_SHARE, _LOWERED_SHARE, _PACED_SHARE = 0.24, 0.06, 0.1
_BABBLE_SHARE = 0.08
_VARIED_SPEAKER_WEIGHT = 1.6  # only a speaker with several sessions or moods shows what does not matter


class SpeakerCrops:
    """The label is the speaker and the speed together."""

    steps: ClassVar[int] = 24

    def __init__(self, rng: np.random.Generator, material: Material) -> None:
        self._voices = _Voices(material.training)
        self._scenes = Scenes(rng, self.steps * STEP_SAMPLES, material.noises, material.rooms)

    def render(self, rng: np.random.Generator) -> tuple[Floats, np.ndarray]:
        samples = self.steps * STEP_SAMPLES
        speaker, speed = self._voices.speaker(rng), rng.choice(len(SPEEDS), p=_SPEED_SHARES)
        speech = _spoken(rng, self._voices.tape(rng, speaker), fft.next_fast_len(int(samples * SPEEDS[speed]), True))
        babble = self._voices.babble(rng, samples) if rng.random() < _BABBLE_SHARE else None
        return self._scenes.render(rng, speech, babble), np.array(speaker * len(SPEEDS) + speed)


def _spoken(rng: np.random.Generator, tape: np.ndarray, samples: int) -> Floats:
    """A stretch of the tape, sometimes at another pitch or pace. Pace must not give a changed pitch away."""
    manner, pace = rng.random(), 2 ** rng.uniform(-0.3, 0.3)
    if manner >= _RAISED_SHARE + _LOWERED_SHARE + _PACED_SHARE:
        return loop_crop(rng, tape, samples)
    audio = loop_crop(rng, tape, int(samples * pace))
    if manner < _RAISED_SHARE:
        effort = rng.beta(1.2, 1.8)
        audio = stressed(audio, 1.06 + 0.9 * effort, 14 * effort * rng.uniform(0.1, 1.3))
    elif manner < _RAISED_SHARE + _LOWERED_SHARE:
        audio = stressed(audio, rng.uniform(0.8, 0.96), rng.uniform(-8, 0))
    return stretched(audio, samples)


class _Voices:
    """Each speaker's sessions, with a session's clips joined into one tape so that short ones fill a crop."""

    def __init__(self, clips: Sequence[Clip]) -> None:
        self._tapes: list[list[np.ndarray]] = []
        for own in by_speaker(clips).values():
            sessions = defaultdict(list)
            for clip in own:
                sessions[clip.session, clip.condition].append(clip.samples)
            self._tapes.append([np.concatenate(parts) for parts in sessions.values()])
        # Between equal shares for every speaker and for every second.
        shares = np.array([sum(map(len, tapes)) for tapes in self._tapes]) ** 0.7
        shares *= [_VARIED_SPEAKER_WEIGHT if len(tapes) > 1 else 1 for tapes in self._tapes]
        self._cumulative_shares = np.cumsum(shares)

    def speaker(self, rng: np.random.Generator) -> int:
        return int(np.searchsorted(self._cumulative_shares, rng.random() * self._cumulative_shares[-1]))

    def tape(self, rng: np.random.Generator, speaker: int) -> np.ndarray:
        return pick(rng, self._tapes[speaker])

    def babble(self, rng: np.random.Generator, samples: int) -> Floats:
        talkers = rng.integers(len(self._tapes), size=rng.integers(2, 7))
        return np.asarray(sum(loop_crop(rng, self.tape(rng, talker), samples) for talker in talkers), np.float32)
