"""Chooses between the CPU and CUDA, and never passes one off as the other."""

import contextlib
import ctypes
import io
import logging
from dataclasses import dataclass

import onnxruntime as ort

from edged.errors import EdgedError
from edged.model.file import Model, Models
from edged.model.runner import CpuRunner, Runner
from edged.settings import Provider

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Runners:
    """Both models, ready to step `capacity` slots on one provider."""

    models: Models
    capacity: int
    provider: Provider
    gate: Runner
    stream: Runner


def start_runners(models: Models, capacity: int, provider: Provider = Provider.CPU) -> Runners:
    if provider != Provider.CPU:
        try:
            _require_cuda()
            gate, stream = (_cuda_runner(model, capacity) for model in (models.gate, models.stream))
        except EdgedError as error:
            if provider == Provider.CUDA:
                raise EdgedError(f"CUDA is unusable: {error}; mend that, or use --provider cpu") from error
            log.info("provider: cpu (no CUDA: %s)", error)
        else:
            log.info("provider: cuda")
            return Runners(models, capacity, Provider.CUDA, gate, stream)
    gate, stream = (CpuRunner(model.session, capacity) for model in (models.gate, models.stream))
    return Runners(models, capacity, Provider.CPU, gate, stream)


def require_gpu() -> None:
    """Asks the driver, since onnxruntime lists CUDA as available on a machine with no GPU."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise EdgedError("the NVIDIA driver is not installed") from error
    if status := driver.cuInit(0):
        raise EdgedError(f"the NVIDIA driver finds no usable GPU, with error {status}")


def _require_cuda() -> None:
    if "CUDAExecutionProvider" not in ort.get_available_providers():
        raise EdgedError("this build of onnxruntime has no CUDA provider")
    require_gpu()
    with contextlib.redirect_stdout(io.StringIO()) as complaints:  # it reports by printing
        ort.preload_dlls()
    if "Failed to load" in complaints.getvalue():
        raise EdgedError("the CUDA 13 and cuDNN 9 libraries are missing (install edged's `cuda` extra)")


def _cuda_runner(model: Model, capacity: int) -> Runner:
    from edged.model.bound import BoundRunner  # imports onnx, which a start on the CPU need not wait for

    try:
        runner = BoundRunner(model, capacity, "cuda")
        faithful = model.reproduces_golden(runner)
    except Exception as error:  # onnxruntime's errors share no other base
        raise EdgedError(" ".join(str(error).split())) from error
    if not faithful:
        raise EdgedError(f"the {model.metadata.role} model gives other outputs on this GPU than it was exported with")
    return runner
