"""Timings and their summaries."""

import os
import platform
import re
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
import onnxruntime

from edged import __version__


class Spread(msgspec.Struct, frozen=True):
    """In milliseconds."""

    p50: float
    p95: float
    p99: float
    count: int

    @classmethod
    def of(cls, seconds: Sequence[float]) -> "Spread | None":
        if not len(seconds):
            return None
        p50, p95, p99 = (1000 * np.percentile(seconds, [50, 95, 99])).round(4).tolist()
        return cls(p50, p95, p99, len(seconds))


class Stopwatch:
    """The engine's `lap`. It adds up each stage's time within a step, which ends with `publish`."""

    def __init__(self) -> None:
        self.stages: dict[str, list[float]] = defaultdict(list)
        self._step: dict[str, float] = defaultdict(float)
        self._last = time.perf_counter()

    def __call__(self, stage: str) -> None:
        now = time.perf_counter()
        self._step[stage] += now - self._last
        self._last = now
        if stage == "wait":
            self._step.clear()
        elif stage == "publish":
            for name, seconds in self._step.items():
                self.stages[name].append(seconds)
            self._step.clear()


def machine() -> dict[str, str]:
    cpuinfo = Path("/proc/cpuinfo")
    cpu = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    cards = [re.search(r"Model:\s*(.*)", p.read_text()) for p in Path("/proc/driver/nvidia/gpus").glob("*/information")]
    return {
        "cpu": cpu[1] if cpu else platform.machine(),
        "cores": str(os.cpu_count()),
        "gpu": ", ".join(card[1] for card in cards if card) or "none",
        "python": platform.python_version(),
        "onnxruntime": onnxruntime.__version__,
        "edged": __version__,
    }
