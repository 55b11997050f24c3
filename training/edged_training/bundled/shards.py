"""Augmented crops as log-mels on disk, rendered by worker processes while the training runs.

Rendering costs several times what a GPU takes to learn from a crop, so each crop is used a few times.
"""

import contextlib
import functools
import multiprocessing
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Protocol

import numpy as np

from edged.arrays import Floats
from edged.audio import STEP_SAMPLES
from edged.frontend.extract import Extractor
from edged.frontend.settings import FrontEnd
from edged_training.corpus import Material, load_material

SHARD_ROWS = 2_048
NEPERS_PER_LEVEL = 1 / 8
"""Log-mels are stored as bytes, with a crop's loudest at 255."""
_RUN_ROWS = 16  # read together; and few enough for their spectra to stay in the cache as they are rendered


class Crops(Protocol):
    steps: ClassVar[int]

    def __init__(self, rng: np.random.Generator, material: Material) -> None: ...

    def render(self, rng: np.random.Generator) -> tuple[Floats, np.ndarray]:
        """One crop's PCM, and its labels."""


@dataclass(frozen=True)
class Renderer:
    """Shard n depends only on the seed and n."""

    crops: type[Crops]
    front_end: FrontEnd
    corpora: Path
    cache: Path
    seed: int
    folder: Path
    rows: int = SHARD_ROWS

    def path(self, shard: int) -> Path:
        return self.folder / f"{shard}.npy"

    def render(self, shard: int) -> None:
        (crops, extractor), rng = _prepared(self), np.random.default_rng([self.seed, shard])
        levels, labels = [], []
        for _ in range(self.rows // _RUN_ROWS):
            pcm, own = zip(*(crops.render(rng) for _ in range(_RUN_ROWS)), strict=True)
            log_mel = extractor(np.stack(pcm))[0]["log_mel"]
            below = (log_mel - log_mel.max(axis=(1, 2), keepdims=True)) / NEPERS_PER_LEVEL
            levels.append(np.maximum(below + 255.5, 0).astype(np.uint8))
            labels += own
        rows = np.zeros(self.rows, [("levels", "u1", levels[0].shape[1:]), ("labels", "i4", labels[0].shape)])
        rows["levels"], rows["labels"] = np.concatenate(levels), labels
        np.save(partial := self.folder / f"partial-{shard}.npy", rows)
        partial.replace(self.path(shard))


@functools.cache
def _prepared(renderer: Renderer) -> tuple[Crops, Extractor]:
    crops = renderer.crops(np.random.default_rng(renderer.seed), load_material(renderer.corpora, renderer.cache))
    return crops, Extractor(renderer.front_end, crops.steps * STEP_SAMPLES // renderer.front_end.hop_samples)


class Shards:
    def __init__(self, renderer: Renderer, count: int, rendering: dict[int, Future[None]]) -> None:
        self._renderer, self._count, self._rendering = renderer, count, rendering
        self._open: dict[int, np.ndarray] = {}

    def draw(self, rng: np.random.Generator, rows: int, progress: float) -> tuple[np.ndarray, np.ndarray]:
        """Levels [rows, frames, bands] and labels. Later shards come into use as `progress` goes from 0 to 1."""
        runs = []
        for shard in rng.integers(max(int(self._count * (0.2 + 0.8 * progress)), 1), size=rows // _RUN_ROWS).tolist():
            start = rng.integers(self._renderer.rows - _RUN_ROWS + 1)
            runs.append(self._shard(shard)[start : start + _RUN_ROWS])
        return np.concatenate([run["levels"] for run in runs]), np.concatenate([run["labels"] for run in runs])

    def _shard(self, shard: int) -> np.ndarray:
        if shard not in self._open:
            if shard in self._rendering:
                self._rendering.pop(shard).result()
            self._open[shard] = np.asarray(np.load(self._renderer.path(shard), mmap_mode="r"))
        return self._open[shard]


@contextlib.contextmanager
def rendering(renderer: Renderer, count: int, jobs: int) -> Iterator[Shards]:
    """Starts on the shards that are not on disk yet."""
    renderer.folder.mkdir(parents=True, exist_ok=True)
    workers = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"))
    try:
        missing = (shard for shard in range(count) if not renderer.path(shard).exists())
        yield Shards(renderer, count, {shard: workers.submit(renderer.render, shard) for shard in missing})
    finally:
        workers.shutdown(cancel_futures=True)
