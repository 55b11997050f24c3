"""Evaluation corpora: `manifest.csv`, of `path, speaker, role` and optionally `sex, fold, condition`."""

import csv
import wave
from dataclasses import dataclass
from pathlib import Path

from edged.arrays import Floats
from edged.audio import RATE_HZ
from edged.audio.decode import read_audio
from edged.audio.pcm import to_peak_s16le
from edged.errors import EdgedError


@dataclass(frozen=True)
class Clip:
    speaker: str
    sex: str
    condition: str
    audio: Floats


@dataclass(frozen=True)
class Corpus:
    name: str
    enrolment: dict[str, list[Path]]
    folds: tuple[list[str], list[str]]
    """Each is enrolled in turn, while the other's speakers are strangers."""
    tests: list[Clip]


def load_corpus(folder: Path) -> Corpus:
    rows = _rows(folder / "manifest.csv")
    enrolment: dict[str, list[Path]] = {}
    for row in rows:
        if row["role"].lower() in ("enrol", "enroll"):
            enrolment.setdefault(row["speaker"], []).append(folder / row["path"])
    tests = [row for row in rows if row["role"].lower() == "test"]
    if missing := sorted({row["speaker"] for row in tests} - enrolment.keys()):
        raise EdgedError(f"{folder} has no `enrol` rows for {', '.join(missing)}")
    speakers = sorted(enrolment)
    fold_of = {row["speaker"]: row.get("fold", "").upper() for row in rows}
    first = [name for name in speakers if fold_of[name] == "A"] or speakers[::2]
    second = [name for name in speakers if name not in first]
    if not (tests and second):
        raise EdgedError(f"{folder} needs `test` rows, and speakers in both folds, A and B")
    clips = [
        Clip(r["speaker"], r.get("sex", ""), r.get("condition", ""), read_audio(folder / r["path"])) for r in tests
    ]
    return Corpus(folder.resolve().name, enrolment, (first, second), clips)


def _rows(manifest: Path) -> list[dict[str, str]]:
    try:
        lines = manifest.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise EdgedError(f"cannot read {manifest}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise EdgedError(f"{manifest} is not UTF-8 text; save it as UTF-8") from error
    for delimiter in ",;\t":
        table = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=delimiter)]
        for index, cells in enumerate(table):
            if {"path", "speaker", "role"} <= set(header := [cell.lower() for cell in cells]):
                return [
                    dict(zip(header, row + [""] * len(header), strict=False)) for row in table[index + 1 :] if any(row)
                ]
    raise EdgedError(f"{manifest} has no header row with `path`, `speaker` and `role`")


def write_wav(path: Path, audio: Floats) -> Path:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE_HZ, 0, "NONE", ""))
        file.writeframes(to_peak_s16le(audio))
    return path
