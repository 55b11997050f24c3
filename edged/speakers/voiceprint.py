"""Computes a speaker's centres from their recordings."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from edged.arrays import Floats
from edged.audio import RATE_HZ, STEP_SAMPLES
from edged.audio.simulate import coloured_noise, with_noise
from edged.engine.encoder import embed_recordings
from edged.model.provider import Runners
from edged.speakers.gallery import Voiceprint, unit

VERSION = 1
"""Raised whenever the centres are computed differently, so that stored ones are recomputed."""
BATCH = 32

_GATE_PIECE_SAMPLES = 10 * RATE_HZ
_PIECE_STEPS = 30
_MAX_PIECES = 100  # five minutes; more changes nothing but the wait
_NOISE = coloured_noise(np.random.default_rng(0), 5 * RATE_HZ)
CONDITIONS: tuple[Callable[[Floats], Floats], ...] = (lambda audio: audio, lambda audio: with_noise(audio, _NOISE, 12))


class Speech(NamedTuple):
    audio: Floats
    """[steps, step samples]: the steps of speech, and one on each side of each stretch."""
    steps: int
    """How many of them are speech."""


def whole(audio: Floats) -> Speech:
    """Takes it all for speech."""
    steps = len(audio) // STEP_SAMPLES
    return Speech(audio[: steps * STEP_SAMPLES].reshape(steps, STEP_SAMPLES), steps)


def find_speech(runners: Runners, recordings: Iterable[Floats]) -> list[Speech]:
    """Long recordings are cut up, so that they run as a batch."""
    cut = [np.split(audio, range(_GATE_PIECE_SAMPLES, len(audio), _GATE_PIECE_SAMPLES)) for audio in recordings]
    heard = iter(embed_recordings(runners, [piece for pieces in cut for piece in pieces]))
    found = []
    for pieces in cut:
        kept, count = [], 0
        for piece in pieces:
            steps, numbers = whole(piece).audio, next(heard).numbers
            kept.append(steps[np.isin(np.arange(len(steps)), numbers[:, None] + [-1, 0, 1])])
            count += len(numbers)
        found.append(Speech(np.concatenate(kept), count))
    return found


def cut_pieces(speech: Sequence[Speech], piece_steps: int) -> list[Floats]:
    """All the speech, in pieces of about one length."""
    steps = np.concatenate([part.audio for part in speech])
    return [piece.ravel() for piece in np.array_split(steps, max(round(len(steps) / piece_steps), 1))]


def embed_pieces(runners: Runners, pieces: Sequence[Floats]) -> Voiceprint:
    """Each piece's unit embedding by each model, [pieces, width]."""
    stream = np.stack([heard.embeddings.sum(axis=0) for heard in embed_recordings(runners, pieces)])
    return Voiceprint(unit(stream), runners.window.embed(pieces) if runners.window else None)


def compute_voiceprint(runners: Runners, speech: Sequence[Speech]) -> Voiceprint:
    """A centre for the voice as recorded, and one for it in noise."""
    pieces = cut_pieces(speech, _PIECE_STEPS)
    pieces = pieces[:: -(-len(pieces) // _MAX_PIECES)]
    stream, window = embed_pieces(runners, [condition(piece) for condition in CONDITIONS for piece in pieces])

    def centres(embeddings: Floats) -> Floats:
        return unit(embeddings.reshape(len(CONDITIONS), len(pieces), -1).sum(axis=1))

    return Voiceprint(centres(stream), None if window is None else centres(window))
