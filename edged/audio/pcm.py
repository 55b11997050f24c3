"""Raw interleaved samples, as `stdin` and `zmq:` sources carry them."""

from typing import Annotated, Literal

import msgspec
import numpy as np

from edged.arrays import Floats
from edged.audio import RATE_HZ
from edged.audio.convert import MAX_RATE_HZ, MIN_RATE_HZ

_ENCODINGS = {"s16le": (np.dtype("<i2"), 2.0**-15), "s32le": (np.dtype("<i4"), 2.0**-31), "f32le": (np.dtype("<f4"), 1)}


class PcmFormat(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    rate: Annotated[int, msgspec.Meta(ge=MIN_RATE_HZ, le=MAX_RATE_HZ)] = RATE_HZ
    format: Literal["s16le", "s32le", "f32le"] = "s16le"
    channels: Annotated[int, msgspec.Meta(ge=1)] | None = None

    @property
    def sample_bytes(self) -> int:
        return _ENCODINGS[self.format][0].itemsize

    def decode(self, data: bytes | memoryview, channels: int) -> Floats:
        """[samples, channels]"""
        dtype, scale = _ENCODINGS[self.format]
        return np.multiply(np.frombuffer(data, dtype).reshape(-1, channels), scale, dtype=np.float32)
