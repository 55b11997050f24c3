"""What the gate and the stream model are taught: how stored crops become a batch, and that batch's loss."""

from typing import Any

import keras
import numpy as np
from keras import ops

from edged_training.bundled.gate_crops import GateCrops
from edged_training.bundled.shards import NEPERS_PER_LEVEL, Crops
from edged_training.bundled.speaker_crops import SPEEDS, SpeakerCrops
from edged_training.corpus import Material, by_speaker
from edged_training.zoo.layers import Tensor

Batch = dict[str, Any]

_RIPPLES = 24
_NEPERS_PER_DB = np.log(10) / 10
_SCALE, _MARGIN = 30.0, 0.2
_JOINED_SHARE = 0.3
# Of the three spans that `SpeakerTask.prepare` describes.
_SPAN_WEIGHTS, _SPAN_MARGINS = np.array([[1.0, 0.25, 0.25], [1.0, 0.5, 0.5]], np.float32)


class Task(keras.Layer):
    """`prepare` runs on the host, and the rest on the device."""

    crops: type[Crops]
    ripple_db: float

    def __init__(self, material: Material) -> None:
        super().__init__(dtype="float32")

    def prepare(self, rng: np.random.Generator, levels: np.ndarray, labels: np.ndarray) -> Batch:
        """Each use of a crop hears it through a further microphone."""
        rows, _, bands = levels.shape
        order = np.arange(1, _RIPPLES + 1)
        depth = self.ripple_db * _NEPERS_PER_DB * rng.uniform(-0.5, 1.5, (rows, 1)).clip(min=0)
        cosines = np.cos(np.pi * np.outer(order, np.linspace(0, 1, bands)))
        response = (depth * rng.standard_normal((rows, _RIPPLES)) / np.sqrt(order)) @ cosines
        return {"levels": levels, "labels": labels, "response": response[:, None].astype(np.float32)}

    def log_mel(self, batch: Batch) -> Tensor:
        return self._nepers(batch["levels"]) + batch["response"]

    @staticmethod
    def _nepers(levels: Tensor) -> Tensor:
        return (ops.cast(levels, "float32") - 255) * NEPERS_PER_LEVEL


class GateTask(Task):
    crops = GateCrops
    ripple_db = 2.0

    def build(self, output_shape: tuple[int, ...]) -> None:
        pass

    def call(self, output: Tensor, batch: Batch) -> Tensor:
        speech = ops.cast(batch["labels"], "float32")
        return ops.mean(ops.binary_crossentropy(speech, output[..., 0], from_logits=True))


class SpeakerTask(Task):
    """An additive-margin softmax on what the turn tracker uses: sums of a turn's steps."""

    crops = SpeakerCrops
    ripple_db = 2.0

    def __init__(self, material: Material) -> None:
        super().__init__(material)
        self._classes = len(by_speaker(material.training)) * len(SPEEDS)

    def build(self, output_shape: tuple[int, ...]) -> None:
        shape = (self._classes, output_shape[-1])
        self.classes = self.add_weight(shape, keras.initializers.RandomNormal(stddev=0.05), name="classes")

    def prepare(self, rng: np.random.Generator, levels: np.ndarray, labels: np.ndarray) -> Batch:
        """Some rows begin with the next row's speaker, so that the state learns to let go at a change.

        The spans are all of a row's own speaker, their first few steps, and a few steps from anywhere.
        """
        rows, steps = len(labels), self.crops.steps
        join = np.where(rng.random(rows) < _JOINED_SHARE, rng.integers(6, steps // 2 + 1, rows), 0)
        early, short = rng.integers(4, 13, rows), rng.integers(5, 11, rows)
        starts = np.stack([join, join, rng.integers(join, steps - short + 1)], axis=1)[..., None]
        ends = starts + np.stack([steps - join, early, short], axis=1)[..., None]
        frames = levels.shape[1]
        return super().prepare(rng, levels, labels) | {
            "spans": ((starts <= np.arange(steps)) & (np.arange(steps) < ends)).astype(np.float32),
            "before_join": (np.arange(frames) < join[:, None] * (frames // steps))[..., None],
        }

    def log_mel(self, batch: Batch) -> Tensor:
        own = self._nepers(batch["levels"])
        return ops.where(batch["before_join"], ops.roll(own, -1, axis=0), own) + batch["response"]

    def call(self, output: Tensor, batch: Batch) -> Tensor:
        cosines = ops.matmul(
            ops.normalize(ops.matmul(batch["spans"], output)), ops.transpose(ops.normalize(self.classes))
        )
        truth = ops.expand_dims(ops.one_hot(batch["labels"], self._classes), 1)
        margins = _MARGIN * ops.minimum(4 * batch["progress"][0], 1.0) * _SPAN_MARGINS[:, None]
        logits = _SCALE * (cosines - margins * truth)
        losses = ops.logsumexp(logits, axis=-1) - ops.sum(logits * truth, axis=-1)
        return ops.sum(ops.mean(losses, axis=0) * _SPAN_WEIGHTS)
