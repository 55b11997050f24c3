"""Chooses between the CPU and CUDA, and never passes one off as the other."""

import contextlib
import ctypes
import io
import logging
from dataclasses import dataclass

import onnxruntime as ort

from edged.errors import EdgedError
from edged.model.models import Models
from edged.model.runner import CpuRunner, Runner
from edged.model.session import cuda_session, session_options
from edged.settings import Provider
from edged.window.runner import WindowRunner

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Runners:
    """The models, ready to step `capacity` slots on one provider."""

    models: Models
    capacity: int
    provider: Provider
    gate: Runner
    stream: Runner
    window: WindowRunner | None = None


def start_runners(models: Models, capacity: int, provider: Provider = Provider.CPU) -> Runners:
    if provider != Provider.CPU:
        try:
            _require_cuda()
            runners = _on_cuda(models, capacity)
        except EdgedError as error:
            if provider == Provider.CUDA:
                raise EdgedError(f"CUDA is unusable: {error}; mend that, or use --provider cpu") from error
            log.info("provider: cpu (no CUDA: %s)", error)
        else:
            log.info("provider: cuda")
            return runners
    gate, stream = (CpuRunner(model.session, capacity) for model in (models.gate, models.stream))
    window = WindowRunner(models.window.session, batch=1) if models.window else None
    return Runners(models, capacity, Provider.CPU, gate, stream, window)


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


def _on_cuda(models: Models, capacity: int) -> Runners:
    from edged.model.bound import BoundRunner  # imports onnx, which a start on the CPU need not wait for

    try:
        gate, stream = (BoundRunner(model, capacity, "cuda") for model in (models.gate, models.stream))
        faithful, window = models.gate.reproduces_golden(gate) and models.stream.reproduces_golden(stream), None
        if models.window:
            # Windows come in many lengths, and cuDNN would otherwise time its algorithms anew for each.
            session = cuda_session(models.window.graph, session_options(), cudnn_conv_algo_search="HEURISTIC")
            faithful, window = faithful and models.window.reproduces_golden(session), WindowRunner(session, batch=64)
    except Exception as error:  # onnxruntime's errors share no other base
        raise EdgedError(" ".join(str(error).split())) from error
    if not faithful:
        raise EdgedError("a model gives other outputs on this GPU than it was exported with")
    return Runners(models, capacity, Provider.CUDA, gate, stream, window)
