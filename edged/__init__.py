"""Live speaker identification for edge machines."""

import os

__version__ = "0.1.0"

# onnxruntime reads this as it is imported, and otherwise sends telemetry.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
