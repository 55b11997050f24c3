"""A network's weights as a small file that every back end reads. The bundled stream model's are kept for tuning."""

from pathlib import Path

import keras
import numpy as np

BUNDLED_WEIGHTS = Path(__file__).parent / "elman-rbfnn-cnn.npz"


def save_weights(network: keras.Model, path: Path) -> None:
    """Matrices are halved in size. The export is made from this file, so the two agree."""
    np.savez(path, *(weight.astype(np.float16 if weight.ndim > 1 else np.float32) for weight in network.get_weights()))


def load_into(network: keras.Model, path: Path = BUNDLED_WEIGHTS) -> None:
    """Fills a network of the same kind, built for any number of steps."""
    with np.load(path) as stored:
        network.set_weights([weight.astype(np.float32) for weight in stored.values()])
