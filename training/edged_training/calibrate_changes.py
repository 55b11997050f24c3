"""Fits the score of a change of speaker."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from edged.arrays import Floats, Indices
from edged.audio import STEP_S
from edged.engine.changes import (
    FULL_STEPS,
    MIN_SIDE_STEPS,
    TAIL_STEPS,
    ChangeScorer,
    Evidence,
    change_terms,
)
from edged.engine.encoder import embed_recordings
from edged.model.provider import Runners
from edged_training.development import Development, degrade

FALSE_CHANGE_EVERY_S = 60.0
_PAIRS = 600


def calibrate_changes(
    rng: np.random.Generator,
    runners: Runners,
    development: Development,
    noises: Sequence[Floats],
    rooms: Sequence[Floats],
) -> tuple[tuple[float, ...], dict[str, float]]:
    """Weights that give a false change every FALSE_CHANGE_EVERY_S of one speaker, and how soon they find true ones."""

    def hear(recordings: list[Floats]) -> list[Floats]:
        degraded = [degrade(rng, audio, noises, rooms) if rng.random() < 0.25 else audio for audio in recordings]
        return embed_recordings(runners, degraded)

    groups = defaultdict(list)
    for turn in development.turns:
        groups[turn.speaker, turn.group].append(turn.audio)
    monologues = hear([np.concatenate(parts) for parts in groups.values()])
    pairs = _pairs(rng, development)
    dialogues = hear([np.concatenate(pair) for pair in pairs])
    joins = np.array([len(steps) for steps in embed_recordings(runners, [first for first, _ in pairs])])

    same = [_examples(cosines, steps, rng.random(cosines.shape) < 0.1) for _, cosines, steps in _replay(monologues)]
    different = [
        _examples(cosines, steps, (steps - joins[slots])[:, None] == TAIL_STEPS)
        for slots, cosines, steps in _replay(dialogues)
    ]
    weights = _logistic(np.concatenate(same), np.concatenate(different))

    allowed = sum(map(len, monologues)) * STEP_S / FALSE_CHANGE_EVERY_S
    low, high = -10.0, 30.0
    for _ in range(12):
        shift = (low + high) / 2
        false_changes = sum(map(len, _changes(monologues, _shifted(weights, shift))))
        low, high = (shift, high) if false_changes > allowed else (low, shift)
    fitted = _shifted(weights, high)
    delays_s = [
        min((STEP_S * (step - join) for step in found if step > join), default=np.inf)
        for found, join in zip(_changes(dialogues, fitted), joins, strict=True)
    ]
    return fitted, {f"changes found in {limit} s": float(np.mean(np.less_equal(delays_s, limit))) for limit in (1, 2)}


def _pairs(rng: np.random.Generator, development: Development) -> list[tuple[Floats, Floats]]:
    """Turns of two speakers from one collection."""
    turns, collections = development.turns, development.collections
    speakers = np.array([turn.speaker for turn in turns])
    pairs = []
    for first in rng.integers(len(turns), size=_PAIRS):
        others = np.flatnonzero((collections[speakers] == collections[speakers[first]]) & (speakers != speakers[first]))
        if len(others):
            pairs.append((turns[first].audio, turns[rng.choice(others)].audio))
    return pairs


def _replay(streams: Sequence[Floats], evidence: Evidence | None = None) -> Iterator[tuple[Indices, Floats, Indices]]:
    """Step by step: the streams still going, their cosines of head and tail, and the lengths of their turns."""
    evidence = evidence or Evidence(len(streams), streams[0].shape[1])
    lengths = np.array([len(stream) for stream in streams])
    for step in range(lengths.max()):
        slots = np.flatnonzero(lengths > step)
        _, steps, cosines = evidence.add(slots, np.stack([streams[slot][step] for slot in slots.tolist()]))
        yield slots, cosines, steps


def _examples(cosines: Floats, steps: Indices, wanted: np.ndarray) -> np.ndarray:
    head_steps = steps[:, None] - TAIL_STEPS
    rows, places = np.nonzero(wanted & (np.minimum(head_steps, TAIL_STEPS) >= MIN_SIDE_STEPS))
    heads = np.minimum(head_steps[rows, places], FULL_STEPS)
    return np.stack(change_terms(cosines[rows, places], heads, TAIL_STEPS[places]), axis=-1)


def _logistic(same: np.ndarray, different: np.ndarray) -> np.ndarray:
    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        wrong, missed = same @ weights, -different @ weights
        gradient = expit(wrong) @ same / len(same) - expit(missed) @ different / len(different)
        penalty = 1e-6 * weights
        return np.logaddexp(0, wrong).mean() + np.logaddexp(
            0, missed
        ).mean() + penalty @ weights / 2, gradient + penalty

    return np.asarray(minimize(loss, np.zeros(same.shape[1]), jac=True, method="BFGS").x)


def _shifted(weights: np.ndarray, shift: float) -> tuple[float, ...]:
    """The first term is the constant."""
    return (float(weights[0] - shift), *weights[1:].tolist())


def _changes(streams: Sequence[Floats], weights: Sequence[float]) -> list[list[int]]:
    """How many steps each stream had given when each of its changes was found."""
    evidence, score = Evidence(len(streams), streams[0].shape[1]), ChangeScorer(weights)
    found: list[list[int]] = [[] for _ in streams]
    for step, (slots, cosines, steps) in enumerate(_replay(streams, evidence), start=1):
        scores = score(cosines, steps)
        changed = scores.max(axis=1) > 0
        evidence.split(slots[changed], scores[changed].argmax(axis=1) + 1)
        for slot in slots[changed]:
            found[slot].append(step)
    return found
