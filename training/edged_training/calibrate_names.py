"""Fits the speaker layer's confidence, and the confidence at which a name is given."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from edged.engine.changes import FULL_STEPS, Evidence
from edged.engine.tracker import NAME_STEPS
from edged.speakers.gallery import match_terms
from edged_training.development import Development, Turn

FALSE_NAME_RATE = 0.01
_GALLERY_SIZES = (1, 3, 6, 12, 40)
_GALLERIES_PER_TURN = 3


@dataclass(frozen=True)
class _Trial:
    """One turn against one gallery, at each step from the first that could be named."""

    terms: np.ndarray
    """[steps, speakers, terms]"""
    known: bool
    """If so, the speaker is the gallery's first."""


def calibrate_names(
    rng: np.random.Generator, development: Development
) -> tuple[tuple[float, ...], dict[int, float], dict[str, float]]:
    """The match weights, the confidences that name FALSE_NAME_RATE of strangers' turns, and the shares named."""
    trials = _trials(rng, development)
    weights = _fit(rng, trials)
    thresholds, rates = {}, {}
    for size, group in trials.items():
        peaks, known = np.array([_peak(trial, weights) for trial in group]), np.array([trial.known for trial in group])
        thresholds[size] = max(float(np.quantile(peaks[~known], 1 - FALSE_NAME_RATE)), 0.5)
        rates[f"named, {size} enrolled"] = float(np.mean(peaks[known] >= thresholds[size]))
    return tuple(weights.tolist()), thresholds, rates


def _trials(rng: np.random.Generator, development: Development) -> dict[int, list[_Trial]]:
    """Galleries are filled from the speaker's own collection first, as a site's speakers share its microphone."""
    collections = development.collections
    trials: dict[int, list[_Trial]] = {size: [] for size in _GALLERY_SIZES if size < len(collections)}
    for turn in development.turns:
        if len(turn.embeddings) < NAME_STEPS:
            continue
        similarity = development.gallery.similarity(_running_totals(turn)[NAME_STEPS - 1 :])
        steps = np.minimum(np.arange(NAME_STEPS, len(turn.embeddings) + 1), FULL_STEPS)
        for size in [*trials] * _GALLERIES_PER_TURN:
            others = rng.permutation(np.delete(np.arange(len(collections)), turn.speaker))
            others = others[np.argsort(collections[others] != collections[turn.speaker], kind="stable")]
            for known, speakers in ((True, [turn.speaker, *others[: size - 1]]), (False, others[:size])):
                terms = np.stack(np.broadcast_arrays(*match_terms(similarity[:, speakers], steps)), axis=-1)
                trials[size].append(_Trial(terms.astype(np.float32), known))
    return trials


def _running_totals(turn: Turn) -> np.ndarray:
    evidence, slot = Evidence(1, turn.embeddings.shape[1]), np.zeros(1, np.intp)
    return np.concatenate([evidence.add(slot, embedding[None])[0] for embedding in turn.embeddings])


def _log_posteriors(terms: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[..., speakers, terms] -> [..., speakers + 1], a stranger last."""
    log_odds = terms @ weights
    stranger = np.full((*log_odds.shape[:-1], 1), np.log(log_odds.shape[-1]))
    return np.asarray(log_softmax(np.concatenate([log_odds, stranger], axis=-1), axis=-1))


def _fit(rng: np.random.Generator, trials: dict[int, list[_Trial]]) -> np.ndarray:
    """Maximum likelihood, on one random step of each trial."""
    samples = [
        (np.stack([rng.choice(trial.terms) for trial in group]), np.array([trial.known for trial in group]))
        for group in trials.values()
    ]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        total, gradient = 0.0, np.zeros_like(weights)
        for terms, known in samples:
            logs = _log_posteriors(terms, weights)
            total -= np.where(known, logs[:, 0], logs[:, -1]).mean()
            residual = np.exp(logs[:, :-1])
            residual[:, 0] -= known
            gradient += np.tensordot(residual, terms, 2) / len(terms)
        return total, gradient

    return np.asarray(minimize(loss, np.zeros(samples[0][0].shape[-1]), jac=True, method="BFGS").x)


def _peak(trial: _Trial, weights: np.ndarray) -> float:
    """The highest confidence at any step: in the right speaker if they are enrolled, else in anyone."""
    return float(np.exp(_log_posteriors(trial.terms, weights)[:, : 1 if trial.known else -1].max()))
