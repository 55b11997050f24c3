"""The training loop: seeded, and resumable from its last checkpoint."""

import logging
import time
from pathlib import Path
from typing import Any, Protocol

import keras
import numpy as np

from edged.arrays import Floats
from edged.audio import STEP_S, STEP_SAMPLES
from edged.frontend.extract import Extractor
from edged_training.zoo.layers import GaussianUnits, Tensor
from edged_training.zoo.streaming import Kind, fresh_state

log = logging.getLogger(__name__)

_PEAK_RATE = 4e-3
_WEIGHT_DECAY = 0.1
_EXTRACT_ROWS = 8  # few enough for the spectra to stay in the cache


class Task(Protocol):
    """What to learn: a Keras layer that draws batches and, when called, gives their loss."""

    steps: int
    batch: int

    def draw(self, rng: np.random.Generator) -> tuple[Floats, dict[str, np.ndarray]]: ...
    def build(self, output_shape: tuple[int, ...]) -> None: ...
    def __call__(self, output: Tensor, targets: dict[str, Tensor], progress: Tensor) -> Tensor: ...


class Trainer(keras.Model):
    def __init__(self, network: keras.Model, task: Task, updates: int) -> None:
        super().__init__(dtype="float32")
        self.network, self.task, self.updates = network, task, updates
        task.build(network.output["output"].shape)
        self.built = True

    def call(self, batch: dict[str, Any], training: bool = False) -> Tensor:
        inputs = batch["features"] | fresh_state(self.network, self.task.batch)
        return self.task(self.network(inputs, training=training)["output"], batch["targets"], batch["progress"])

    def compute_loss(self, x: Any, y: Any, y_pred: Tensor, sample_weight: Any, training: bool = True) -> Tensor:
        return y_pred


def fit(
    kind: Kind,
    task: Task,
    hours: float,
    seed: int,
    checkpoint: Path,
    bfloat16: bool = False,
    checkpoint_updates: int = 250,
) -> keras.Model:
    """Trains on `hours` of augmented audio, and returns the network built for one step.

    Batch n depends only on the seed and n, so a resumed run sees the audio that an unbroken one would.
    """
    updates = max(round(hours * 3600 / (task.batch * task.steps * STEP_S)), 2)
    keras.utils.set_random_seed(seed)
    keras.config.set_dtype_policy("mixed_bfloat16" if bfloat16 else "float32")
    network = kind.build(task.steps)
    keras.config.set_dtype_policy("float32")
    extractor = Extractor(kind.front_end, task.steps * STEP_SAMPLES // kind.front_end.hop_samples)

    def draw(update: int) -> dict[str, Any]:
        pcm, targets = task.draw(np.random.default_rng([seed, update]))
        parts = [extractor(pcm[row : row + _EXTRACT_ROWS])[0] for row in range(0, len(pcm), _EXTRACT_ROWS)]
        features = {name: np.concatenate([part[name] for part in parts]) for name in parts[0] if name in network.input}
        return {"features": features, "targets": targets, "progress": np.float32(update / updates)}

    trainer = Trainer(network, task, updates)
    trainer.compile(optimizer=_optimiser(updates), jit_compile=False)
    trainer.optimizer.build(trainer.trainable_variables)
    if checkpoint.exists():
        trainer.load_weights(checkpoint)
        # Keras leaves out dropout's random state, which is a seed and a count of the draws.
        for variable in network.variables:
            if variable.name == "seed_generator_state":
                variable.assign([int(variable[0]), int(trainer.optimizer.iterations)])
    else:
        _place_centres(network, draw(0)["features"], np.random.default_rng(seed))

    started, losses = time.monotonic(), []
    for update in range(int(trainer.optimizer.iterations), updates):
        trainer.reset_metrics()
        losses.append(trainer.train_on_batch(draw(update)))
        done = update + 1
        if done % checkpoint_updates == 0 or done == updates:
            _save(trainer, checkpoint)
            left_min = (time.monotonic() - started) / len(losses) * (updates - done) / 60
            log.info("update %d of %d: loss %.3f, %.0f min left", done, updates, np.mean(losses), left_min)
            started, losses = time.monotonic(), []
    stepper = kind.build(1)
    stepper.set_weights(network.get_weights())
    return stepper


def _optimiser(updates: int) -> keras.Optimizer:
    warm_up = max(updates // 30, 1)
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, updates - warm_up, alpha=0.01, warmup_target=_PEAK_RATE, warmup_steps=warm_up
    )
    optimiser = keras.optimizers.Muon(
        rate, weight_decay=_WEIGHT_DECAY, adam_weight_decay=_WEIGHT_DECAY, exclude_layers=["classes", "centres"]
    )
    optimiser.exclude_from_weight_decay(var_names=["centres", "beta", "gamma", "bias"])
    return optimiser


def _place_centres(network: keras.Model, features: dict[str, Floats], rng: np.random.Generator) -> None:
    for layer in network.layers:
        if isinstance(layer, GaussianUnits):
            vectors = keras.ops.convert_to_numpy(keras.Model(network.input["mfcc"], layer.input)(features["mfcc"]))
            layer.fit(vectors.reshape(-1, vectors.shape[-1]), rng)


def _save(trainer: Trainer, checkpoint: Path) -> None:
    partial = checkpoint.with_name(f"partial.{checkpoint.name}")
    trainer.save_weights(partial)
    partial.replace(checkpoint)
