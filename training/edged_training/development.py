"""The development speakers, enrolled and heard through the exported models."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.signal import fftconvolve

from edged.arrays import Floats
from edged.audio import RATE_HZ
from edged.audio.simulate import with_noise
from edged.engine.encoder import embed_recordings
from edged.model.provider import Runners
from edged.speakers.gallery import Gallery
from edged.speakers.voiceprint import compute_voiceprint
from edged_training.augment import loop_crop, pick
from edged_training.corpus import Clip, by_speaker

_ENROL_S = 12
_MIN_TURN_S = 1.2
_TURNS_PER_SPEAKER = 30
_DEGRADED_SHARE = 0.25


@dataclass(frozen=True)
class Turn:
    speaker: int
    group: str
    """Turns of one speaker in one group could follow each other in a monologue."""
    audio: Floats
    embeddings: Floats


@dataclass(frozen=True)
class Development:
    gallery: Gallery
    collections: np.ndarray
    """Of each speaker in the gallery."""
    turns: list[Turn]


def hear_development(
    rng: np.random.Generator, runners: Runners, clips: Sequence[Clip], noises: Sequence[Floats], rooms: Sequence[Floats]
) -> Development:
    """Enrols from one session's neutral speech, and tests on the other sessions if there are any.

    A quarter of the turns are put in a room and in noise.
    """
    speakers = by_speaker(clips)
    voiceprints = {}
    spoken: list[tuple[int, str, Floats]] = []
    for speaker, (name, own) in enumerate(speakers.items()):
        enrolment, tests = _split(own)
        voiceprints[name] = compute_voiceprint(runners, [clip.audio for clip in enrolment]).centres
        turns = _join_short(tests)
        spoken += [
            (speaker, turns[index][0], turns[index][1])
            for index in rng.permutation(len(turns))[:_TURNS_PER_SPEAKER].tolist()
        ]
    heard = [degrade(rng, audio, noises, rooms) if rng.random() < _DEGRADED_SHARE else audio for *_, audio in spoken]
    return Development(
        Gallery(voiceprints),
        np.array([own[0].collection for own in speakers.values()]),
        [
            Turn(*turn, steps)
            for turn, steps in zip(spoken, embed_recordings(runners, heard), strict=True)
            if len(steps)
        ],
    )


def degrade(rng: np.random.Generator, audio: Floats, noises: Sequence[Floats], rooms: Sequence[Floats]) -> Floats:
    if rng.random() < 0.5:
        audio = fftconvolve(audio, pick(rng, rooms))[: len(audio)]
    return with_noise(audio, loop_crop(rng, pick(rng, noises), len(audio)), rng.uniform(5, 25))


def closed_set_accuracy(development: Development) -> dict[str, float]:
    """For each collection, the share of turns that are closest to their own speaker among its speakers."""
    truth = np.array([turn.speaker for turn in development.turns])
    similarity = development.gallery.similarity(np.stack([turn.embeddings.sum(axis=0) for turn in development.turns]))
    collections = development.collections
    right = np.where(collections[truth, None] == collections, similarity, -1).argmax(axis=1) == truth
    return {str(name): float(right[collections[truth] == name].mean()) for name in np.unique(collections[truth])}


def _split(own: list[Clip]) -> tuple[list[Clip], list[Clip]]:
    neutral = [clip for clip in own if clip.condition == "neutral"] or own
    first_session = [clip for clip in neutral if clip.session == neutral[0].session]
    seconds = np.cumsum([len(clip.samples) for clip in first_session]) / RATE_HZ
    enrolment = first_session[: min(int(np.searchsorted(seconds, _ENROL_S)) + 1, len(own) // 2)]
    used = {clip.path for clip in enrolment}
    rest = [clip for clip in own if clip.path not in used]
    return enrolment, [clip for clip in rest if clip.session != neutral[0].session] or rest


def _join_short(clips: list[Clip]) -> list[tuple[str, Floats]]:
    """Single words are joined until they make a turn."""
    turns = []
    held: dict[str, list[Floats]] = defaultdict(list)
    for clip in clips:
        group = f"{clip.session}/{clip.condition}"
        held[group].append(clip.audio)
        if sum(map(len, held[group])) >= _MIN_TURN_S * RATE_HZ:
            turns.append((group, np.concatenate(held.pop(group))))
    return turns
