"""Fits the confidence in a name, and how high strangers take it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from edged.calibration.logistic import fit_logistic
from edged.calibration.trial_set import TrialSet, Turn
from edged.calibration.values import TAIL_SHARE, Tail
from edged.engine.turns import NAME_STEPS
from edged.speakers.confidence import Scores, Terms, fused_terms, name_terms

_GALLERY_SIZES = (1, 2, 3, 6, 12, 50, 200, 600)
_MIN_TRIALS = 6_000


class _Trials(NamedTuple):
    """Turns against galleries of one size, with a row for each moment at which one could be named."""

    terms: Terms
    right: np.ndarray
    starts: np.ndarray
    """Each trial's first row."""
    known: np.ndarray
    """Whether each trial's speaker is in its gallery."""


class NameFit(NamedTuple):
    weights: tuple[float, ...]
    strangers: dict[int, Tail]
    right_peaks: dict[int, np.ndarray]
    """By gallery size, the highest log-odds of the right name in each turn of an enrolled speaker."""
    stranger_peaks: dict[int, np.ndarray]


def fit_names(
    rng: np.random.Generator,
    trial_set: TrialSet,
    stream_weights: tuple[float, ...] | None = None,
    earlier: tuple[float, ...] | None = None,
) -> NameFit:
    """For the stream model, or given its weights, for the window model."""
    others = len(trial_set.collections) - 1
    sizes = sorted({min(size, others) for size in _GALLERY_SIZES})
    scored = [(turn, *_scores(trial_set, turn, fused=stream_weights is not None)) for turn in trial_set.turns]
    repeats = -(-_MIN_TRIALS // len(scored))
    by_size = {size: _trials(rng, trial_set, scored * repeats, size, stream_weights) for size in sizes}

    # One moment of each trial, and each turn once, so that the pull of earlier weights is against real data.
    rows = {
        size: rng.integers(t.starts, [*t.starts[1:], len(t.right)])[: 2 * len(scored)] for size, t in by_size.items()
    }
    values = np.concatenate([trials.terms.values[rows[size]] for size, trials in by_size.items()])
    weights = fit_logistic(values, np.concatenate([by_size[size].right[rows[size]] for size in sizes]), earlier)

    fit = NameFit(tuple(weights.tolist()), {}, {}, {})
    for size, trials in by_size.items():
        log_odds = trials.terms.log_odds(weights)
        fit.right_peaks[size] = np.maximum.reduceat(np.where(trials.right, log_odds, -np.inf), trials.starts)[
            trials.known
        ]
        fit.stranger_peaks[size] = peaks = np.maximum.reduceat(log_odds, trials.starts)[~trials.known]
        start = np.quantile(peaks, 1 - TAIL_SHARE)
        fit.strangers[size] = Tail(float(start), float(np.mean(peaks[peaks >= start] - start)))
    return fit


def _scores(trial_set: TrialSet, turn: Turn, fused: bool) -> tuple[Scores, Scores | None]:
    """Against every speaker, at each moment: by the stream model, and by the window model."""
    steps = turn.looks if fused else np.arange(NAME_STEPS, len(turn.totals) + 1)
    stream = Scores(trial_set.gallery.stream.similarity(turn.totals[steps - 1]), steps)
    if fused and turn.windows is not None:
        return stream, Scores(trial_set.gallery.window.similarity(turn.windows), steps)
    return stream, None


def _trials(
    rng: np.random.Generator,
    trial_set: TrialSet,
    scored: list[tuple[Turn, Scores, Scores | None]],
    size: int,
    stream_weights: tuple[float, ...] | None,
) -> _Trials:
    parts, right, known = [], [], []
    fillers = ~np.isin(np.arange(len(trial_set.collections)), [turn.speaker for turn in trial_set.turns])
    for turn, stream, window in scored:
        for speakers in _galleries(rng, trial_set.collections, fillers, turn.speaker, size):
            by_stream = stream._replace(similarity=stream.similarity[:, speakers])
            if window is None or stream_weights is None:
                closest = by_stream.similarity.argmax(axis=1)
                parts.append(name_terms(by_stream, closest))
            else:
                by_window = window._replace(similarity=window.similarity[:, speakers])
                closest = by_window.similarity.argmax(axis=1)
                parts.append(fused_terms(by_window, closest, by_stream, stream_weights))
            right.append(speakers[closest] == turn.speaker)
            known.append(speakers[0] == turn.speaker)
    terms = Terms(np.concatenate([part.values for part in parts]), np.concatenate([part.lead for part in parts]))
    return _Trials(terms, np.concatenate(right), np.cumsum([0, *map(len, right[:-1])]), np.array(known))


def _galleries(
    rng: np.random.Generator, collections: np.ndarray, fillers: np.ndarray, speaker: int, size: int
) -> Iterator[np.ndarray]:
    """One with the speaker and one without, filled from their own collection first, as a site's would be."""
    order = 2 * (collections != collections[speaker]) + fillers + rng.random(len(collections))
    order[speaker] = -1
    ranked = order.argsort()
    yield ranked[:size]
    yield ranked[1 : size + 1]
