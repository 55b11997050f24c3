"""The model file: one ONNX graph from PCM and state to an output and the next state, and one JSON metadata entry."""

import hashlib
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
import onnxruntime as ort

from edged.arrays import Floats
from edged.audio import STEP_SAMPLES
from edged.audio.pcm import from_s16le
from edged.errors import EdgedError
from edged.frontend.settings import FrontEnd
from edged.model.calibration import Calibration
from edged.model.runner import CpuRunner, Runner
from edged.model.session import cpu_session

METADATA_KEY = "edged"
FORMAT = 1
TOLERANCE = 2e-3

Role = Literal["gate", "stream"]


class Golden(msgspec.Struct, frozen=True):
    """A few steps of s16le PCM, and what the trained network made of each from a fresh state."""

    pcm: bytes
    outputs: list[list[float]]

    def steps(self) -> Floats:
        return from_s16le(self.pcm).reshape(-1, STEP_SAMPLES)


class Metadata(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    role: Role
    kind: str
    step_samples: int = STEP_SAMPLES
    front_end: FrontEnd
    calibration: Calibration | None = None
    provenance: dict[str, str | float] = {}
    golden: Golden


class _Versioned(msgspec.Struct):
    format: int


@dataclass(frozen=True)
class Model:
    graph: bytes
    metadata: Metadata
    session: ort.InferenceSession
    digest: str

    @property
    def width(self) -> int:
        return len(self.metadata.golden.outputs[0])

    @property
    def state_size(self) -> int:
        return int(self.session.get_inputs()[1].shape[1])

    def reproduces_golden(self, runner: Runner) -> bool:
        """Runs the golden input in slot 0, and leaves the slot fresh."""
        slot = np.zeros(1, np.intp)
        outputs = np.concatenate([runner.step(slot, pcm[None]) for pcm in self.metadata.golden.steps()])
        runner.reset(slot)
        return relative_error(outputs, np.array(self.metadata.golden.outputs)) <= TOLERANCE


def relative_error(found: np.ndarray, expected: np.ndarray) -> float:
    return float(np.abs(found - expected).max() / np.abs(expected).max())


def parse_model(graph: bytes, role: Role) -> Model:
    """Loads and checks a model. An error's message says what is wrong with "it"."""
    try:
        session = cpu_session(graph)
    except Exception as error:  # onnxruntime's errors share no other base
        raise EdgedError("it is not an ONNX file, or is damaged") from error
    entry = session.get_modelmeta().custom_metadata_map.get(METADATA_KEY)
    if entry is None:
        raise EdgedError("it was not exported by edged")
    try:
        if (found := msgspec.json.decode(entry, type=_Versioned).format) != FORMAT:
            raise EdgedError(f"it is in format {found} and this edged reads {FORMAT}; upgrade edged")
        metadata = msgspec.json.decode(entry, type=Metadata)
    except msgspec.DecodeError as error:
        raise EdgedError(f"its metadata is damaged ({error})") from error
    if (metadata.role, metadata.step_samples) != (role, STEP_SAMPLES):
        raise EdgedError(f"it is not a {role} model with steps of {STEP_SAMPLES} samples")
    model = Model(graph, metadata, session, hashlib.sha256(graph).hexdigest())
    if not model.reproduces_golden(CpuRunner(session, 1)):
        raise EdgedError("it does not give the output that it was exported with, so it is damaged")
    return model


def load_model(path: Path, role: Role) -> Model:
    try:
        return parse_model(path.read_bytes(), role)
    except OSError as error:
        raise EdgedError(f"cannot load the model {path}: {error.strerror}") from error
    except EdgedError as error:
        raise EdgedError(f"cannot load the model {path}: {error}") from error


@dataclass(frozen=True)
class Models:
    """The speech gate and the stream model that an engine runs."""

    gate: Model
    stream: Model

    @property
    def digest(self) -> str:
        """Changes whenever voiceprints would."""
        return self.gate.digest[:16] + self.stream.digest[:16]

    @property
    def calibration(self) -> Calibration:
        if self.stream.metadata.calibration is None:
            raise EdgedError("the stream model has no calibration; export it with the training recipe")
        return self.stream.metadata.calibration


def load_models(stream_model: Path | None = None) -> Models:
    """The bundled models, with another stream model if one is given."""
    bundled = Path(str(resources.files("edged.model") / "bundled"))
    stream = load_model(stream_model or bundled / "elman-rbfnn-cnn.onnx", "stream")
    return Models(load_model(bundled / "gate.onnx", "gate"), stream)
