"""Reads audio files of any format that FFmpeg knows, in constant memory."""

import itertools
import logging
from collections.abc import Generator, Iterator
from pathlib import Path

import av
import numpy as np

from edged.arrays import Floats
from edged.audio import RATE_HZ
from edged.audio.convert import Converter
from edged.errors import EdgedError

log = logging.getLogger(__name__)

_CHUNK_SAMPLES = 32_768


def read_chunks(path: Path | str) -> Generator[Floats]:
    """Yields a file's audio as 16 kHz mono. A file that is damaged part of the way gives what it holds."""
    try:
        # The prefix keeps a name with a colon a file name; the whitelist keeps a playlist off the network.
        with av.open(f"file:{path}", options={"protocol_whitelist": "file"}, metadata_errors="ignore") as container:
            if not container.streams.audio:
                raise EdgedError("it has no audio track")
            frames = _frames(container, path)
            # Joined recordings may change format part of the way.
            for _, run in itertools.groupby(frames, lambda f: (f.sample_rate, f.layout.name, f.format.name)):
                yield from _convert(run)
    except OSError as error:
        raise EdgedError(f"cannot read {path}: {error.strerror}") from error
    except av.FFmpegError as error:
        raise EdgedError(f"cannot read {path}: it is not an audio file, or is damaged ({error.strerror})") from error
    except EdgedError as error:
        raise EdgedError(f"cannot read {path}: {error}") from error


def read_audio(path: Path | str, max_s: float = float("inf")) -> Floats:
    """A whole file as 16 kHz mono. One longer than `max_s` is refused."""
    chunks, samples = [np.zeros(0, np.float32)], 0
    for chunk in read_chunks(path):
        chunks.append(chunk)
        samples += len(chunk)
        if samples > max_s * RATE_HZ:
            raise EdgedError(f"{path} is longer than {max_s / 60:g} minutes; use a shorter excerpt")
    return np.concatenate(chunks)


def read_folder(folder: Path) -> list[Floats]:
    """Every recording in a folder of noises or room responses."""
    paths = sorted(path for path in folder.glob("*") if not path.name.startswith("."))
    if not paths:
        raise EdgedError(f"there are no recordings in {folder}")
    return [read_audio(path) for path in paths]


def _frames(container: av.container.InputContainer, path: Path | str) -> Iterator[av.AudioFrame]:
    """Decodes every packet that can be decoded. Raises only if none can."""
    decoded = False
    damage: av.FFmpegError | None = None
    try:
        for packet in container.demux(container.streams.audio[0]):
            try:
                frames = packet.decode()
            except av.InvalidDataError as error:
                damage = error
                continue
            for frame in frames:
                decoded = True
                yield frame
    except av.FFmpegError as error:
        damage = error
    if damage and not decoded:
        raise damage
    if damage:
        log.warning("%s is damaged or cut short; using the audio that it holds", path)


def _convert(frames: Iterator[av.AudioFrame]) -> Iterator[Floats]:
    first = next(frames)
    converter = Converter(first.sample_rate, first.layout.nb_channels)
    to_float = av.AudioResampler("flt", frame_size=_CHUNK_SAMPLES)
    for frame in itertools.chain([first], frames, [None]):
        for chunk in to_float.resample(frame):
            yield converter.push(np.asarray(chunk.to_ndarray(), np.float32).reshape(-1, converter.channels))
    yield converter.flush()
