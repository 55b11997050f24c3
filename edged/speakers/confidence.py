"""From similarities to the log-odds that the closest speaker is the one speaking, allowing for strangers."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edged.arrays import Doubles, Floats, Indices
from edged.calibration.values import Calibration
from edged.speakers.gallery import Centres, unit

_NEAR_SPEAKERS = 5
# Few speakers say little about what all have in common, so their mean is shrunk as if two more had scored zero.
_PRIOR_SPEAKERS = 2
# However good the match, two speakers who match alike cannot both be right.
_LOG_ODDS_PER_LEAD = 60.0


class Scores(NamedTuple):
    """One model's view of some turns."""

    similarity: Floats
    """[turns, speakers]"""
    effort: Floats
    """[turns, speakers]: how much more raised the voice is than each speaker's was at enrolment."""
    steps: np.ndarray

    def among(self, speakers: Indices) -> "Scores":
        return Scores(self.similarity[:, speakers], self.effort[:, speakers], self.steps)


class Scorer:
    def __init__(self, centres: Centres, effort_axis: Sequence[float]) -> None:
        self._centres = centres
        self._axis = np.array(effort_axis or np.zeros(centres.means.shape[1]), np.float32)
        self._enrolled_effort = centres.means @ self._axis

    def __call__(self, embeddings: Floats, steps: np.ndarray) -> Scores:
        directions = unit(embeddings)
        effort = (directions @ self._axis)[:, None] - self._enrolled_effort
        return Scores(self._centres.similarity(directions), effort, steps)


class Terms(NamedTuple):
    closest: Indices
    values: Doubles
    """[turns, terms]"""
    lead: np.ndarray
    """The closest speaker's similarity over the next one's."""

    def log_odds(self, weights: Doubles) -> Doubles:
        return np.asarray(np.minimum(self.values @ weights, _LOG_ODDS_PER_LEAD * self.lead))


TERMS = ("constant", "similarity", "shortness", "both", "effort", "has others", "log speakers", "others", "near others")


def name_terms(scores: Scores) -> Terms:
    """Short turns and raised voices score lower. A shared room or language raises the other speakers' scores too."""
    turns, speakers = scores.similarity.shape
    closest, count = scores.similarity.argmax(axis=1), min(speakers, 1 + _NEAR_SPEAKERS)
    best = np.sort(np.partition(scores.similarity, -count, axis=1)[:, -count:], axis=1)
    own, near, shortness = best[:, -1], best[:, :-1], scores.steps**-0.5
    values = np.zeros((turns, len(TERMS)))
    values[:, 0], values[:, 1], values[:, 2], values[:, 3] = 1, own, shortness, own * shortness
    values[:, 4] = np.maximum(scores.effort[np.arange(turns), closest], 0)
    if speakers == 1:
        return Terms(closest, values, np.full(turns, np.inf))
    values[:, 5], values[:, 6] = 1, math.log(speakers)
    values[:, 7] = (scores.similarity.sum(axis=1) - own) / (speakers - 1 + _PRIOR_SPEAKERS)
    values[:, 8] = near.sum(axis=1) / (count - 1 + _PRIOR_SPEAKERS)
    return Terms(closest, values, own - near[:, -1])


class Match(NamedTuple):
    closest: Indices
    log_odds: Doubles
    margin: Doubles
    """Of the log-odds over what a name needs."""


class Matcher:
    """One model's judge of who is speaking."""

    def __init__(self, centres: Centres | None, calibration: Calibration, false_name_rate: float) -> None:
        """`centres` is None if nobody is enrolled."""
        self._weights = np.array(calibration.name_weights)
        self._score = Scorer(centres, calibration.effort_axis) if centres else None
        self._needed = calibration.name_log_odds(len(centres.means) if centres else 0, false_name_rate)

    def __call__(self, embeddings: Floats, steps: np.ndarray) -> Match:
        """Each embedding is a sum over that many steps."""
        if self._score is None:
            return Match(np.zeros(len(steps), np.intp), np.full(len(steps), -np.inf), np.full(len(steps), -np.inf))
        terms = name_terms(self._score(embeddings, steps))
        log_odds = terms.log_odds(self._weights)
        return Match(terms.closest, log_odds, log_odds - self._needed)
