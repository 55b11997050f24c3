"""Computes a speaker's centres from their recordings."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from edged.arrays import Floats
from edged.audio import RATE_HZ, STEP_S
from edged.audio.simulate import coloured_noise, stressed, with_noise
from edged.engine.encoder import embed_recordings
from edged.model.provider import Runners
from edged.speakers.gallery import unit

VERSION = 1
"""Raised whenever the centres are computed differently, so that stored ones are recomputed."""
BATCH = 32

_PIECE_SAMPLES = 5 * RATE_HZ
_NOISE = coloured_noise(np.random.default_rng(0), _PIECE_SAMPLES)
_CONDITIONS: tuple[Callable[[Floats], Floats], ...] = (
    lambda audio: audio,
    lambda audio: stressed(audio, pitch=1.25, tilt_db=4),
    lambda audio: stressed(audio, pitch=1.6, tilt_db=9),
    lambda audio: with_noise(audio, _NOISE, snr_db=12),
)


class Voiceprint(NamedTuple):
    centres: Floats
    """[centres, width]: as recorded, in a raised voice, shouting, and in noise."""
    speech_s: float


def compute_voiceprint(runners: Runners, recordings: Iterable[Floats]) -> Voiceprint:
    sums = np.zeros((len(_CONDITIONS), runners.models.stream.width), np.float32)
    speech_steps = 0
    pieces = _pieces(recordings)
    while batch := list(islice(pieces, BATCH)):
        found = embed_recordings(runners, [condition(piece) for piece in batch for condition in _CONDITIONS])
        sums += np.reshape([steps.sum(axis=0) for steps in found], (len(batch), *sums.shape)).sum(axis=0)
        speech_steps += sum(map(len, found[:: len(_CONDITIONS)]))
    return Voiceprint(unit(sums), speech_steps * STEP_S)


def _pieces(recordings: Iterable[Floats]) -> Iterator[Floats]:
    """Turn-sized pieces, which can also be run as a batch."""
    for audio in recordings:
        yield from np.array_split(audio, -(-len(audio) // _PIECE_SAMPLES))
