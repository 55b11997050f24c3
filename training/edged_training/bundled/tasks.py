"""What the gate and the stream model are taught: how stored crops become a batch, and that batch's loss."""

from typing import Any

import keras
import numpy as np
from keras import ops

from edged_training.bundled.gate_crops import GateCrops
from edged_training.bundled.shards import GROUP_ROWS, NEPERS_PER_LEVEL, Crops
from edged_training.bundled.speaker_crops import SPEEDS, SpeakerCrops
from edged_training.corpus import Material, by_speaker
from edged_training.zoo.elman_rbfnn_cnn import TURN_WIDTH
from edged_training.zoo.layers import Tensor

Batch = dict[str, Any]

_RIPPLES = 24
_NEPERS_PER_DB = np.log(10) / 10
_SCALE, _MARGIN = 26.0, 0.16
_JOINED_SHARE = 0.55
# For each row of a group, the chance that each row gives it its beginning. The first two are one speaker.
_JOINED_TO = np.array([[0, 0.7, 0.15, 0.15], [0.7, 0, 0.15, 0.15], [0.25, 0.25, 0, 0.5], [0.25, 0.25, 0.5, 0]])
# Of the spans that `SpeakerTask.prepare` describes.
_SPAN_WEIGHTS, _SPAN_MARGINS = np.array([[1.0, 0.4, 0.2], [1.0, 0.7, 0.5]], np.float32)
_TURN_SCALE, _TURN_LEVEL, _TURN_WEIGHT = 12.0, 0.45, 2.0


def _eased(batch: Batch) -> Tensor:
    """From 0 to 1 over the first half of the training. What makes the task harder would slow its start."""
    return ops.minimum(2 * batch["progress"][0], 1.0)


class Task(keras.Layer):
    """`prepare` runs on the host, and the rest on the device."""

    crops: type[Crops]
    ripple_db: float

    def __init__(self, material: Material) -> None:
        super().__init__(dtype="float32")

    def prepare(self, rng: np.random.Generator, levels: np.ndarray, labels: np.ndarray) -> Batch:
        """Each use of a group hears it through a further microphone."""
        groups, bands = len(levels) // GROUP_ROWS, levels.shape[2]
        order = np.arange(1, _RIPPLES + 1)
        depth = self.ripple_db * _NEPERS_PER_DB * rng.uniform(-0.5, 1.5, (groups, 1)).clip(min=0)
        cosines = np.cos(np.pi * np.outer(order, np.linspace(0, 1, bands)))
        response = (depth * rng.standard_normal((groups, _RIPPLES)) / np.sqrt(order)) @ cosines
        response = response.repeat(GROUP_ROWS, axis=0)[:, None].astype(np.float32)
        return {"levels": levels, "labels": labels, "response": response}

    def log_mel(self, batch: Batch) -> Tensor:
        return (ops.cast(batch["levels"], "float32") - 255) * NEPERS_PER_LEVEL + _eased(batch) * batch["response"]


class GateTask(Task):
    crops = GateCrops
    ripple_db = 2.0

    def build(self, output_shape: tuple[int, ...]) -> None:
        pass

    def call(self, output: Tensor, batch: Batch) -> Tensor:
        speech = ops.cast(batch["labels"], "float32")
        return ops.mean(ops.binary_crossentropy(speech, output[..., 0], from_logits=True))


class SpeakerTask(Task):
    """Two losses on what the turn tracker uses, which is sums of steps: who is speaking, and whether that changed."""

    crops = SpeakerCrops
    ripple_db = 1.5

    def __init__(self, material: Material) -> None:
        super().__init__(material)
        self._classes = len(by_speaker(material.training)) * len(SPEEDS)

    def build(self, output_shape: tuple[int, ...]) -> None:
        shape = (self._classes, output_shape[-1] - TURN_WIDTH)
        self.classes = self.add_weight(shape, keras.initializers.RandomNormal(stddev=0.05), name="classes")

    def prepare(self, rng: np.random.Generator, levels: np.ndarray, labels: np.ndarray) -> Batch:
        """Each row has a head and a tail. Some take their head from another row, so the state learns to let go.

        The spans are all of a row's own crop, its head, and the first steps of its tail.
        """
        rows, steps = np.arange(len(labels)), self.crops.steps
        place, joined = rows % GROUP_ROWS, rng.random(len(rows)) < _JOINED_SHARE
        others = (rng.random((len(rows), 1)) > _JOINED_TO.cumsum(axis=1)[place, :-1]).sum(axis=1)
        source = np.where(joined, rows - place + others, rows)
        cut = rng.integers(5, steps - 8, len(rows))
        head = np.arange(steps) < cut[:, None]
        early = ~head & (np.arange(steps) < (cut + rng.integers(5, 10, len(rows)))[:, None])
        spans = np.stack([~head | (labels[source] == labels)[:, None], head, early], axis=1)
        in_head = head.repeat(levels.shape[1] // steps, axis=1)[..., None]
        levels = np.where(in_head, levels[source], levels)
        labels = np.stack([labels, labels[source], labels], axis=1)
        return super().prepare(rng, levels, labels) | {"spans": spans.astype(np.float32)}

    def call(self, output: Tensor, batch: Batch) -> Tensor:
        voices, turns = ops.split(ops.matmul(batch["spans"], output), [output.shape[-1] - TURN_WIDTH], axis=-1)
        return self._naming_loss(voices, batch) + _TURN_WEIGHT * self._change_loss(turns, batch["labels"])

    def _naming_loss(self, voices: Tensor, batch: Batch) -> Tensor:
        """A softmax with an additive margin."""
        cosines = ops.matmul(ops.normalize(voices), ops.transpose(ops.normalize(self.classes)))
        truth = ops.equal(ops.expand_dims(batch["labels"], -1), ops.arange(self._classes, dtype="int32"))
        margins = ops.multiply(_MARGIN * _eased(batch), _SPAN_MARGINS[:, None])
        logits = _SCALE * ops.where(truth, cosines - margins, cosines)
        losses = ops.logsumexp(logits, axis=-1) - ops.sum(ops.where(truth, logits, 0.0), axis=-1)
        return ops.sum(ops.multiply(ops.mean(losses, axis=0), _SPAN_WEIGHTS))

    def _change_loss(self, turns: Tensor, labels: Tensor) -> Tensor:
        """Whether each head and each tail of a group are one speaker. A row's own pair counts as much as the rest."""
        turns, labels = (
            ops.reshape(ops.normalize(turns), (-1, GROUP_ROWS, 3, TURN_WIDTH)),
            ops.reshape(labels, (-1, GROUP_ROWS, 3)),
        )
        logits = _TURN_SCALE * (ops.einsum("ghw,gtw->ght", turns[:, :, 1], turns[:, :, 2]) - _TURN_LEVEL)
        same = ops.equal(labels[:, :, None, 1], labels[:, None, :, 2])
        weights = (1 + (GROUP_ROWS - 2) * np.eye(GROUP_ROWS, dtype=np.float32)) / 1.5
        return ops.mean(ops.multiply(ops.softplus(ops.where(same, -logits, logits)), weights))
