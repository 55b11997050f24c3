"""Steps a model with its state kept on the device, through IO binding and, on CUDA, a captured graph."""

from typing import Literal

import numpy as np
import onnx
import onnxruntime as ort

from edged.arrays import Floats, Indices
from edged.audio import STEP_SAMPLES
from edged.model.builder import GraphBuilder
from edged.model.file import Model
from edged.model.session import cpu_session, cuda_session, session_options

Device = Literal["cuda", "cpu"]

_BATCH_GROWTH = 4
# The columns of a slot's control row.
_STEP, _RESET = 0, 1


def masked_graph(model: Model) -> bytes:
    """Adds `control` [batch, 2], so that one run resets some slots, steps some, and leaves the rest as they are."""
    graph = GraphBuilder()
    pcm = graph.input("pcm", [STEP_SAMPLES])
    step, reset = graph.split(graph.op("Greater", graph.input("control", [2]), 0.5), [1, 1], axis=1)
    # `state` is read by this node alone, and every output depends on it. So `next_state` may share its memory.
    state = graph.op("Where", reset, 0.0, graph.input("state", [model.state_size]))
    outputs = graph.include(onnx.load_from_string(model.graph), {"pcm": pcm, "state": state})
    graph.output("output", outputs["output"], [model.width])
    graph.output("next_state", graph.op("Where", step, outputs["next_state"], state), [model.state_size])
    return bytes(graph.model().SerializeToString())


def fixed_batch_options(batch: int) -> ort.SessionOptions:
    """With the batch fixed, all shape arithmetic folds away. Left on the CPU, it would prevent graph capture."""
    options = session_options()
    options.add_free_dimension_override_by_name("batch", batch)
    return options


class BoundRunner:
    """A CUDA graph replays fixed shapes at fixed addresses, so there is a session for each of a few batch sizes.

    Each works on the first rows of one state buffer, and a step uses the smallest that reaches its highest slot.
    """

    def __init__(self, model: Model, capacity: int, device: Device) -> None:
        self._state = _zeros((capacity, model.state_size), device)
        self._pcm = np.zeros((capacity, STEP_SAMPLES), np.float32)
        self._control = np.zeros((capacity, 2), np.float32)
        sizes = [1]
        while sizes[-1] < capacity:
            sizes.append(min(sizes[-1] * _BATCH_GROWTH, capacity))
        graph = masked_graph(model)
        self._batches = [_FixedBatch(graph, size, model.width, self._state, device) for size in sizes]

    def step(self, slots: Indices, pcm: Floats) -> Floats:
        batch = next(batch for batch in self._batches if batch.size > slots[-1])
        self._pcm[slots] = pcm
        self._control[slots, _STEP] = 1
        output: Floats = batch.run(self._pcm[: batch.size], self._control[: batch.size])[slots]
        self._control[: batch.size] = 0
        return output

    def reset(self, slots: Indices) -> None:
        self._control[slots, _RESET] = 1  # done by the next run that reaches them


class _FixedBatch:
    def __init__(self, graph: bytes, size: int, width: int, state: ort.OrtValue, device: Device) -> None:
        self.size = size
        options = fixed_batch_options(size)
        self._session = (
            cuda_session(graph, options, enable_cuda_graph="1") if device == "cuda" else cpu_session(graph, options)
        )
        self._pcm, self._control = _zeros((size, STEP_SAMPLES), device), _zeros((size, 2), device)
        self._output = _zeros((size, width), device)
        self._binding = self._session.io_binding()
        self._binding.bind_ortvalue_input("pcm", self._pcm)
        self._binding.bind_ortvalue_input("control", self._control)
        self._binding.bind_ortvalue_output("output", self._output)
        rows = (device, 0, np.float32, [size, state.shape()[1]], state.data_ptr())
        self._binding.bind_input("state", *rows)
        self._binding.bind_output("next_state", *rows)
        # Capturing runs the graph several times. With every slot idle, that moves no state.
        self._session.run_with_iobinding(self._binding)

    def run(self, pcm: Floats, control: Floats) -> Floats:
        self._pcm.update_inplace(pcm)
        self._control.update_inplace(control)
        self._session.run_with_iobinding(self._binding)
        return np.asarray(self._output.numpy())


def _zeros(shape: tuple[int, int], device: Device) -> ort.OrtValue:
    return ort.OrtValue.ortvalue_from_numpy(np.zeros(shape, np.float32), device, 0)
