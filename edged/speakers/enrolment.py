"""Checks recordings and enrols speakers from them."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edged.arrays import Floats
from edged.audio.decode import read_audio
from edged.audio.pcm import from_s16le, to_peak_s16le
from edged.engine.changes import FULL_STEPS
from edged.engine.encoder import embed_recordings
from edged.engine.tracker import ANNOUNCE_STEPS
from edged.errors import EdgedError
from edged.names import speaker_name
from edged.speakers.gallery import Gallery
from edged.speakers.library import Library

log = logging.getLogger(__name__)

MAX_RECORDING_S = 30 * 60
MIN_SPEECH_S = 1.0
GOOD_SPEECH_S = 5.0
_CLIPPED_SHARE = 0.01
# What recorders, corpora and file managers leave beside audio.
_STRAY_SUFFIXES = {".txt", ".csv", ".tsv", ".json", ".md", ".pdf", ".jpg", ".jpeg", ".png", ".db", ".ini", ".xml"}


class Enrolled(NamedTuple):
    name: str
    speech_s: float


class Enroller:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._voiceprints = library.voiceprints()

    def enrol(self, name: str, paths: Sequence[Path]) -> Enrolled:
        """Adds recordings to a speaker, new or not. Nothing is stored if a file is unreadable or speech is lacking."""
        name = speaker_name(name)
        try:
            recordings = self._usable(paths)
            with self._library.store.writing():
                self._library.store.add_recordings(name, recordings)
                centres, speech_s = self._library.recompute(name)
                if speech_s < MIN_SPEECH_S:
                    raise EdgedError(f"there is only {speech_s:.1f} s of speech; record 10 s or more")
        except EdgedError as error:
            raise EdgedError(f"{name} was not enrolled: {error}") from error
        if speech_s < GOOD_SPEECH_S:
            log.warning("%s has only %.1f s of speech and will often be unknown; enrol more", name, speech_s)
        self._voiceprints.pop(name, None)
        self._warn_of_double(name, centres)
        self._voiceprints[name] = centres
        return Enrolled(name, speech_s)

    def _usable(self, paths: Sequence[Path]) -> list[bytes]:
        if not paths:
            raise EdgedError("there are no recordings")
        recordings = [to_peak_s16le(read_audio(path, MAX_RECORDING_S)) for path in paths]
        audio = [from_s16le(pcm) for pcm in recordings]
        spoken = [len(steps) >= ANNOUNCE_STEPS for steps in embed_recordings(self._library.runners, audio)]
        if not any(spoken):
            where = paths[0] if len(paths) == 1 else f"any of {len(paths)} files"
            raise EdgedError(f"there is no speech in {where}; record 10 s or more of them talking")
        for path, samples, has_speech in zip(paths, audio, spoken, strict=True):
            if not has_speech:
                log.warning("left out %s, which has no speech", path)
            elif np.mean(np.abs(samples) > 0.98) > _CLIPPED_SHARE:
                log.warning("%s is clipped, which distorts the voice; record again at a lower gain", path)
        return [pcm for pcm, has_speech in zip(recordings, spoken, strict=True) if has_speech]

    def _warn_of_double(self, name: str, centres: Floats) -> None:
        others, calibration = Gallery(self._voiceprints), self._library.runners.models.calibration
        closest, confidence = others.match(centres[:1], np.array([FULL_STEPS]), calibration.match_weights)
        if confidence[0] >= calibration.name_confidence(len(others.names)):
            other = others.names[closest[0]]
            log.warning("%s sounds like %s, who is already enrolled; if they are one person, remove one", name, other)


def speaker_folders(root: Path) -> Iterator[tuple[str, list[Path]]]:
    """Each folder's name, and the recordings at any depth in it."""
    try:
        folders = sorted(path for path in _visible(root.iterdir(), root) if path.is_dir())
    except OSError as error:
        raise EdgedError(f"cannot read {root}: {error.strerror}") from error
    if not folders:
        raise EdgedError(f"{root} has no folders; put each speaker's recordings in a folder with their name")
    for folder in folders:
        files = (path for path in _visible(folder.rglob("*"), root) if not path.is_dir())
        yield folder.name, sorted(path for path in files if path.suffix.lower() not in _STRAY_SUFFIXES)


def _visible(paths: Iterable[Path], root: Path) -> Iterator[Path]:
    return (p for p in paths if not any(part.startswith((".", "__MACOSX")) for part in p.relative_to(root).parts))
