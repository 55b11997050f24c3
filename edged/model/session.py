"""onnxruntime sessions, set up for many small calls."""

import onnxruntime as ort

_FATAL_ONLY = 4


def session_options() -> ort.SessionOptions:
    options = ort.SessionOptions()
    # A step is too small to share out, and onnxruntime's extra threads spin between calls.
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY  # errors arrive as exceptions
    return options


def cpu_session(model: bytes) -> ort.InferenceSession:
    return ort.InferenceSession(model, session_options(), providers=["CPUExecutionProvider"], enable_fallback=False)
