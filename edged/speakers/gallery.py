"""The RBF speaker layer: a few Gaussian centres for each speaker, and one unit that stands for every stranger."""

from collections.abc import Mapping, Sequence

import numpy as np

from edged.arrays import Floats, Indices

# Between unit vectors, exp(-beta * distance^2) is exp(2 * beta * cosine) times a constant.
_TWO_BETA = 20.0
# A small gallery says little about what its speakers have in common, so their mean score is shrunk towards zero.
_PRIOR_SPEAKERS = 2


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.sqrt(np.vecdot(vectors, vectors) + 1e-12)[..., None])


def match_terms(similarity: np.ndarray, steps: np.ndarray) -> list[np.ndarray | float]:
    """similarity [turns, speakers] -> what the log-odds of each speaker against a stranger is a weighted sum of.

    Short turns score lower. A shared room or microphone raises every speaker's score, which the others' mean shows.
    """
    others = similarity.shape[1] - 1
    shortness = steps[:, None] ** -0.5
    others_mean = (similarity.sum(axis=1, keepdims=True) - similarity) / (others + _PRIOR_SPEAKERS)
    return [similarity, similarity * shortness, others_mean, shortness, others / (others + _PRIOR_SPEAKERS), 1.0]


class Gallery:
    def __init__(self, voiceprints: Mapping[str, Floats]) -> None:
        """A voiceprint is [centres, width], of unit vectors."""
        self.names = list(voiceprints)
        if self.names:
            centres = np.stack(list(voiceprints.values()), axis=1)
            self._centres = np.ascontiguousarray(_TWO_BETA * centres.reshape(-1, centres.shape[-1]))

    def similarity(self, embeddings: Floats) -> Floats:
        """[turns, speakers]: the mean of each speaker's Gaussians, as the cosine that would give it."""
        activations = np.exp(unit(embeddings) @ self._centres.T)
        centres = len(self._centres) // len(self.names)
        return np.asarray(np.log(activations.reshape(-1, centres, len(self.names)).sum(axis=1) / centres) / _TWO_BETA)

    def match(self, embeddings: Floats, steps: Indices, weights: Sequence[float]) -> tuple[Indices, np.ndarray]:
        """The closest speaker to each turn of `steps` steps, and the chance that they are the one speaking.

        Beforehand, a stranger is taken to be as likely as all the enrolled speakers together.
        """
        if not self.names:
            return np.zeros(len(embeddings), np.intp), np.zeros(len(embeddings))
        similarity = self.similarity(embeddings)
        terms = match_terms(similarity, steps)
        odds = np.exp(sum(weight * term for weight, term in zip(weights, terms, strict=True)))
        return similarity.argmax(axis=1), odds.max(axis=1) / (odds.sum(axis=1) + len(self.names))
