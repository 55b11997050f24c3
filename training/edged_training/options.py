"""What decides a run's results."""

import enum

import msgspec

QUICK_EFFORT = 0.2


class Protocol(enum.StrEnum):
    RANDOM = "random"
    KFOLD = "kfold"
    STRESS = "stress"


class Preset(enum.StrEnum):
    MFCC96 = "mfcc96"
    LOGMEL96 = "logmel96"
    MFCC40_DELTAS = "mfcc40-deltas"


class Options(msgspec.Struct, frozen=True, kw_only=True, rename="kebab"):
    """Each is spelled as its flag is. Paths are absolute."""

    protocol: Protocol = Protocol.RANDOM
    neutral: tuple[str, ...] = ("calm", "neutral")
    features: Preset | None = None
    augment: bool = True
    noise: str | None = None
    rooms: str | None = None
    test_noise: str | None = None
    test_snr: float = 10.0
    effort: float = 1.0
    seed: int = 0
