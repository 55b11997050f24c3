"""Speakers to calibrate on: enrolled, and their other speech heard through the models."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edged.arrays import Floats
from edged.audio import STEP_SAMPLES
from edged.engine.changes import FULL_STEPS, Evidence
from edged.engine.encoder import embed_recordings
from edged.engine.turns import NAME_STEPS
from edged.engine.window_tracker import LOOK_STEPS
from edged.model.provider import Runners
from edged.speakers.gallery import Gallery
from edged.speakers.voiceprint import Speech, compute_voiceprint

Degrade = Callable[[Floats], Floats]


class Voice(NamedTuple):
    """One speaker's material. One with no turns only fills large galleries."""

    collection: str
    """Voices of one collection were recorded alike, and are the hardest to tell apart."""
    enrolment: Sequence[Speech]
    turns: Sequence[tuple[str, Floats]]
    """Each with a label. Turns with the same label could follow each other in a monologue."""


@dataclass(frozen=True)
class Turn:
    speaker: int
    label: str
    audio: Floats
    totals: Floats
    """[steps, width]: the stream model's evidence after each step of speech."""
    looks: np.ndarray
    """The steps after which the window model would look."""
    windows: Floats | None
    """[looks, width]"""


@dataclass(frozen=True)
class TrialSet:
    gallery: Gallery
    collections: np.ndarray
    """Of each speaker in the gallery."""
    turns: list[Turn]


def hear_voices(runners: Runners, voices: Sequence[Voice], degrade: Degrade) -> TrialSet:
    gallery = Gallery({str(index): compute_voiceprint(runners, voice.enrolment) for index, voice in enumerate(voices)})
    spoken = [(speaker, *turn) for speaker, voice in enumerate(voices) for turn in voice.turns]
    heard_audio = [degrade(audio[: FULL_STEPS * STEP_SAMPLES]) for _, _, audio in spoken]
    turns = []
    for (speaker, label, audio), pcm, heard in zip(
        spoken, heard_audio, embed_recordings(runners, heard_audio), strict=True
    ):
        if len(heard.numbers) < NAME_STEPS:
            continue
        looks = np.unique(np.minimum(LOOK_STEPS, len(heard.numbers)))
        windows = [pcm[heard.numbers[0] * STEP_SAMPLES : (end + 1) * STEP_SAMPLES] for end in heard.numbers[looks - 1]]
        embedded = runners.window.embed(windows) if runners.window else None
        turns.append(Turn(speaker, label, audio, _running_totals(heard.embeddings), looks, embedded))
    return TrialSet(gallery, np.array([voice.collection for voice in voices]), turns)


def _running_totals(embeddings: Floats) -> Floats:
    evidence, slot = Evidence(1, embeddings.shape[1]), np.zeros(1, np.intp)
    return np.concatenate([evidence.add(slot, embedding[None])[0] for embedding in embeddings])
