"""The numbers that turn a stream model's cosines into decisions. Training fits them, and the model file holds them."""

import msgspec


class Calibration(msgspec.Struct, frozen=True, kw_only=True):
    match_weights: tuple[float, ...]
    """Weights of `speakers.gallery.match_terms`, which add up to the log-odds of a speaker against a stranger."""
    name_confidence: float
    """The confidence at which a turn is given a name."""
    change_weights: tuple[float, ...]
    """Weights of `engine.changes.change_terms`, which add up to a score that is positive at a change of speaker."""
