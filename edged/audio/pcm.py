"""Raw interleaved samples, as `stdin` and `zmq:` sources carry them."""

from typing import Annotated, Literal

import msgspec
import numpy as np

from edged.arrays import Floats
from edged.audio import RATE_HZ
from edged.audio.convert import MAX_RATE_HZ, MIN_RATE_HZ

_ENCODINGS = {"s16le": ("<i2", 2.0**-15), "s32le": ("<i4", 2.0**-31), "f32le": ("<f4", 1.0)}


class PcmFormat(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    rate: Annotated[int, msgspec.Meta(ge=MIN_RATE_HZ, le=MAX_RATE_HZ)] = RATE_HZ
    format: Literal["s16le", "s32le", "f32le"] = "s16le"
    channels: Annotated[int, msgspec.Meta(ge=1)] | None = None

    @property
    def sample_bytes(self) -> int:
        return np.dtype(_ENCODINGS[self.format][0]).itemsize

    def decode(self, data: bytes | memoryview, channels: int) -> Floats:
        """[samples, channels]"""
        dtype, scale = _ENCODINGS[self.format]
        samples: Floats = np.multiply(np.frombuffer(data, dtype), scale, dtype=np.float32)
        return samples.reshape(-1, channels)


def from_s16le(pcm: bytes | memoryview) -> Floats:
    return PcmFormat().decode(pcm, channels=1)[:, 0]


def to_peak_s16le(audio: Floats) -> bytes:
    """Scaled to peak at full scale, so that quiet audio keeps its detail. The models ignore level."""
    return bytes(np.round(audio * (32_767 / np.abs(audio).max(initial=1e-9))).astype("<i2"))
