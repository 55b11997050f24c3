"""From similarities to the log-odds that the closest speaker is the one speaking, allowing for strangers."""

import math
from typing import NamedTuple

import numpy as np

from edged.arrays import Doubles, Floats, Indices
from edged.calibration.values import Calibrations
from edged.speakers.gallery import Gallery

_NEAR_SPEAKERS = 5
# Few speakers say little about what all have in common, so their mean is shrunk as if two more had scored zero.
_PRIOR_SPEAKERS = 2
# However good the match, two speakers who match alike cannot both be right.
_LOG_ODDS_PER_LEAD = 60.0
NOBODY = -np.inf


class Scores(NamedTuple):
    """One model's view of some turns."""

    similarity: Floats
    """[turns, speakers]"""
    steps: np.ndarray


class Terms(NamedTuple):
    values: Doubles
    """[turns, terms]"""
    lead: np.ndarray
    """The candidate's similarity over the next speaker's."""

    def log_odds(self, weights: tuple[float, ...] | Doubles) -> Doubles:
        return np.asarray(np.minimum(self.values @ weights, _LOG_ODDS_PER_LEAD * self.lead))


def name_terms(scores: Scores, candidates: Indices) -> Terms:
    """Short turns score lower. A shared room, language or mood moves every score, which the other speakers show."""
    turns, speakers = scores.similarity.shape
    rows, others = np.arange(turns), scores.similarity.copy()
    own, shortness = others[rows, candidates], scores.steps**-0.5
    values = np.zeros((turns, 8))
    values[:, 0], values[:, 1], values[:, 2], values[:, 3] = 1, own, shortness, own * shortness
    if speakers == 1:
        return Terms(values, np.full(turns, np.inf))
    values[:, 4], values[:, 5] = 1, math.log(speakers)
    values[:, 6] = (others.sum(axis=1) - own) / (speakers - 1 + _PRIOR_SPEAKERS)
    others[rows, candidates] = -1
    count = min(speakers - 1, _NEAR_SPEAKERS)
    others.partition(-count, axis=1)
    near = others[:, -count:]
    values[:, 7] = near.sum(axis=1) / (count + _PRIOR_SPEAKERS)
    return Terms(values, own - near.max(axis=1))


def fused_terms(window: Scores, candidates: Indices, stream: Scores, stream_weights: tuple[float, ...]) -> Terms:
    """The window model's terms, and the stream model's log-odds for the same candidates, which help a short turn."""
    values, lead = name_terms(window, candidates)
    second = name_terms(stream, candidates).values @ stream_weights
    return Terms(np.column_stack([values, second, second * window.steps**-0.5]), lead)


class Match(NamedTuple):
    closest: Indices
    log_odds: Doubles
    margin: Doubles
    """Of the log-odds over what a name needs."""


class Matcher:
    """Embeddings are sums over `steps` steps."""

    def __init__(self, gallery: Gallery, calibrations: Calibrations, false_name_rate: float) -> None:
        self.gallery, self._calibrations = gallery, calibrations
        self._stream_needs, self._window_needs = (
            calibration.name_log_odds(len(gallery.names), false_name_rate) if calibration else 0.0
            for calibration in (calibrations.stream, calibrations.window)
        )

    def by_stream(self, embeddings: Floats, steps: np.ndarray) -> Match:
        if not self.gallery.names:
            return _nobody(len(steps))
        scores = Scores(self.gallery.stream.similarity(embeddings), steps)
        closest = scores.similarity.argmax(axis=1)
        log_odds = name_terms(scores, closest).log_odds(self._calibrations.stream.name_weights)
        return Match(closest, log_odds, log_odds - self._stream_needs)

    def by_both(self, windows: Floats, window_steps: np.ndarray, embeddings: Floats, steps: np.ndarray) -> Match:
        if not self.gallery.names or self._calibrations.window is None:
            return self.by_stream(embeddings, steps)
        window = Scores(self.gallery.window.similarity(windows), window_steps)
        stream = Scores(self.gallery.stream.similarity(embeddings), steps)
        closest = window.similarity.argmax(axis=1)
        terms = fused_terms(window, closest, stream, self._calibrations.stream.name_weights)
        log_odds = terms.log_odds(self._calibrations.window.name_weights)
        return Match(closest, log_odds, log_odds - self._window_needs)


def _nobody(turns: int) -> Match:
    return Match(np.zeros(turns, np.intp), np.full(turns, NOBODY), np.full(turns, NOBODY))
