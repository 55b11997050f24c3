"""The development speakers, as material for calibration."""

import functools
import logging
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from edged.arrays import Floats
from edged.audio import RATE_HZ
from edged.audio.simulate import in_room, with_noise
from edged.calibration.trial_set import Degrade, TrialSet, Voice, hear_voices
from edged.model.provider import Runners
from edged.speakers.gallery import Centres, unit
from edged.speakers.voiceprint import embed_pieces, find_speech, whole
from edged_training.augment import loop_crop, pick
from edged_training.corpus import Clip, Material, by_speaker

log = logging.getLogger(__name__)

_ENROL_S = 12
_MIN_TURN_S = 1.2
_TURNS_PER_SPEAKER = 40
_DEGRADED_SHARE = 0.25
_EFFORTS = {"angry": 1.0, "happy": 0.6, "fearful": 0.6, "disgust": 0.3}
_DOUBLE_COSINE = 0.8
_EFFORT_CLIPS = 60


def hear_development(rng: np.random.Generator, runners: Runners, material: Material) -> tuple[TrialSet, Degrade]:
    """By the window model if there is one. Enrols from one session's neutral speech, and tests on any others.

    Training speakers only fill the large galleries. A quarter of the turns are in noise, half of those in a room.
    """
    voices = []
    for own in by_speaker(material.development).values():
        enrolment, tests = _split(own)
        turns = _join_short(tests)
        chosen = [turns[index] for index in rng.permutation(len(turns))[:_TURNS_PER_SPEAKER].tolist()]
        voices.append(Voice(own[0].collection, find_speech(runners, [clip.audio for clip in enrolment]), chosen))
    for own in by_speaker(material.training).values():
        if sum(len(clip.samples) for clip in own) >= _ENROL_S * RATE_HZ:
            voices.append(Voice(own[0].collection, find_speech(runners, [clip.audio for clip in _split(own)[0]]), []))
    degrade = functools.partial(_degrade, rng, material.noises, material.rooms)
    by_stream, by_window = hear_voices(runners, voices, degrade)
    return by_window or by_stream, degrade


def without_doubles(trial_set: TrialSet) -> TrialSet:
    """Drops the fillers that a window model takes for a development speaker, who may be in a corpus twice."""
    count, means = trial_set.turns[-1].speaker + 1, trial_set.centres.means
    kept = (np.arange(len(means)) < count) | ((means @ means[:count].T).max(axis=1) < _DOUBLE_COSINE)
    log.info("left out %d likely double(s)", (~kept).sum())
    return TrialSet(Centres(list(trial_set.centres.by_speaker[kept])), trial_set.collections[kept], trial_set.turns)


def fit_effort_axis(rng: np.random.Generator, runners: Runners, clips: Sequence[Clip]) -> tuple[float, ...]:
    """For the window model if there is one: a ridge regression of effort on how a speaker's clips differ."""
    rows, efforts = [], []
    for own in by_speaker(clips).values():
        if any(clip.condition in _EFFORTS for clip in own):
            some = [own[index] for index in rng.permutation(len(own))[:_EFFORT_CLIPS].tolist()]
            stream, window = embed_pieces(runners, [whole(clip.audio).audio.ravel() for clip in some])
            embeddings, effort = stream if window is None else window, [_EFFORTS.get(c.condition, 0) for c in some]
            rows.append(embeddings - embeddings.mean(axis=0))
            efforts.append(np.subtract(effort, np.mean(effort)))
    if not rows:
        return ()
    x = np.concatenate(rows)
    return tuple(np.linalg.solve(x.T @ x + 5 * np.eye(x.shape[1]), x.T @ np.concatenate(efforts)).round(4).tolist())


def closed_set_accuracy(trial_set: TrialSet) -> dict[str, float]:
    """For each collection, the share of turns that are closest to their own speaker among its development speakers."""
    truth = np.array([turn.speaker for turn in trial_set.turns])
    similarity = trial_set.centres.similarity(unit(np.stack([turn.embeddings[-1] for turn in trial_set.turns])))
    collections = trial_set.collections
    rivals = (collections[truth, None] == collections) & np.isin(np.arange(len(collections)), truth)
    right = np.where(rivals, similarity, -1).argmax(axis=1) == truth
    return {
        f"closed set, {name}": float(right[collections[truth] == name].mean()) for name in np.unique(collections[truth])
    }


def log_figures(figures: dict[str, float]) -> None:
    for what, share in figures.items():
        log.info("development %s: %.1f%%", what, 100 * share)


def _degrade(rng: np.random.Generator, noises: Sequence[Floats], rooms: Sequence[Floats], audio: Floats) -> Floats:
    if rng.random() >= _DEGRADED_SHARE:
        return audio
    if rng.random() < 0.5:
        audio = in_room(audio, pick(rng, rooms))
    return with_noise(audio, loop_crop(rng, pick(rng, noises), len(audio)), rng.uniform(5, 25))


def _split(own: list[Clip]) -> tuple[list[Clip], list[Clip]]:
    neutral = [clip for clip in own if clip.condition == "neutral"] or own
    first_session = [clip for clip in neutral if clip.session == neutral[0].session]
    seconds = np.cumsum([len(clip.samples) for clip in first_session]) / RATE_HZ
    enrolment = first_session[: min(int(np.searchsorted(seconds, _ENROL_S)) + 1, max(len(own) // 2, 1))]
    used = {clip.path for clip in enrolment}
    rest = [clip for clip in own if clip.path not in used]
    return enrolment, [clip for clip in rest if clip.session != neutral[0].session] or rest


def _join_short(clips: list[Clip]) -> list[tuple[str, Floats]]:
    """Single words are joined until they make a turn."""
    turns = []
    held: dict[str, list[Floats]] = defaultdict(list)
    for clip in clips:
        label = f"{clip.session}/{clip.condition}"
        held[label].append(clip.audio)
        if sum(map(len, held[label])) >= _MIN_TURN_S * RATE_HZ:
            turns.append((label, np.concatenate(held.pop(label))))
    return turns
