"""The numbers that turn a stream model's cosines into decisions. Training fits them, and the model file holds them."""

import msgspec
import numpy as np


class Calibration(msgspec.Struct, frozen=True, kw_only=True):
    match_weights: tuple[float, ...]
    """Weights of `speakers.gallery.match_terms`, which add up to the log-odds of a speaker against a stranger."""
    name_confidences: dict[int, float]
    """The confidence at which a turn is given a name, for a few numbers of enrolled speakers."""
    change_weights: tuple[float, ...]
    """Weights of `engine.changes.change_terms`, which add up to a score that is positive at a change of speaker."""

    def name_confidence(self, speakers: int) -> float:
        sizes, confidences = zip(*sorted(self.name_confidences.items()), strict=True)
        return float(np.interp(np.log(max(speakers, 1)), np.log(sizes), confidences))
