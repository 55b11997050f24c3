"""Audio in the forms that tests need."""

import av
import numpy as np
import soxr

from edged.audio import RATE_HZ
from edged.demo import true_turns


def s16le(audio):
    return np.round(np.clip(audio, -1, 32_767 / 32_768) * 32_768).astype("<i2").tobytes()


def silence(seconds):
    return np.zeros(round(seconds * RATE_HZ), np.float32)


def turn_of(conversation, speaker):
    """The speaker's first turn in the demo's conversation. None is the stranger."""
    turn = next(turn for turn in true_turns() if turn.speaker == speaker)
    return conversation[round(turn.start * RATE_HZ) : round(turn.end * RATE_HZ)]


def write_audio(path, audio, codec="pcm_f32le", rate=RATE_HZ, gains=(1,)):
    """Writes 16 kHz mono at another rate, with a channel for each gain."""
    audio = audio if rate == RATE_HZ else soxr.resample(audio, RATE_HZ, rate)
    layout = {1: "mono", 2: "stereo"}[len(gains)]
    with av.open(f"file:{path}", "w") as container:
        stream = container.add_stream(codec, rate=rate, layout=layout)
        container.start_encoding()
        if len(audio):
            frame = av.AudioFrame.from_ndarray(np.outer(gains, audio).astype(np.float32), "fltp", layout)
            frame.sample_rate = rate
            container.mux([*stream.encode(frame), *stream.encode(None)])
    return path
