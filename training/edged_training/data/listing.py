"""What a corpus holds: a folder per speaker, or a CSV manifest."""

import csv
import io
import logging
from pathlib import Path
from typing import NamedTuple

from edged.errors import EdgedError
from edged.names import speaker_name
from edged.speakers.enrolment import speaker_folders

log = logging.getLogger(__name__)

MANIFEST = "manifest.csv"
UNSTATED = "neutral"
_COLUMNS = ("path", "speaker", "session", "condition")
_SEPARATORS = ",;\t"


class Entry(NamedTuple):
    speaker: str
    path: Path
    session: str = ""
    condition: str = UNSTATED


def list_corpus(corpus: Path) -> list[Entry]:
    """In one order, however they were listed. A folder that holds a manifest.csv is read by that."""
    try:
        manifest = corpus / MANIFEST if corpus.is_dir() else corpus
        entries = read_manifest(manifest) if manifest == corpus or manifest.exists() else _in_folders(corpus)
    except OSError as error:
        raise EdgedError(f"cannot read {corpus}: {error.strerror}") from error
    spellings: dict[str, str] = {}
    for speaker, *_ in entries:
        if (other := spellings.setdefault(speaker.casefold(), speaker)) != speaker:
            raise EdgedError(
                f"{corpus} has speakers {other!r} and {speaker!r}; spell one person's name one way, and two differently"
            )
    return sorted(entries)


def _in_folders(corpus: Path) -> list[Entry]:
    folders = list(speaker_folders(corpus))
    if not any(paths for _, paths in folders):
        raise EdgedError(f"{corpus} has no recordings; put some in each speaker's folder")
    if empty := [name for name, paths in folders if not paths]:
        log.warning("left out: there are no recordings of %s", ", ".join(empty))
    return [Entry(speaker_name(name), path) for name, paths in folders for path in paths]


def read_manifest(manifest: Path) -> list[Entry]:
    """As a spreadsheet may have saved it. Paths are relative to the manifest."""
    try:
        text = manifest.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise EdgedError(f"cannot read {manifest}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise EdgedError(f"{manifest} is not UTF-8 text; give a folder, or a manifest saved as 'CSV UTF-8'") from error
    header, rows = _table(manifest, text)
    entries = []
    for number, cells in rows:
        row = dict(zip(header, cells, strict=False))
        try:
            if any(cells[len(header) :]):
                raise EdgedError("it has more cells than the header; quote any cell that holds the separator")
            if not row.get("path") or not row.get("speaker"):
                raise EdgedError("it needs a path and a speaker; fill them in, or delete the row")
            speaker, condition = speaker_name(row["speaker"]), row.get("condition", "").casefold() or UNSTATED
        except EdgedError as error:
            raise EdgedError(f"{manifest}, row {number}: {error}") from error
        entries.append(Entry(speaker, manifest.parent / row["path"], row.get("session", ""), condition))
    if not entries:
        raise EdgedError(f"{manifest} lists no recordings; add a row for each")
    return entries


def _table(manifest: Path, text: str) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header, which is the first row to name `path` and `speaker`, and the numbered rows below it with any text."""
    for separator in _SEPARATORS:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        rows = enumerate(([cell.strip() for cell in row] for row in reader), start=1)
        try:
            for _, cells in rows:
                if {"path", "speaker"} <= set(header := [cell.casefold() for cell in cells]):
                    if twice := [column for column in _COLUMNS if header.count(column) > 1]:
                        raise EdgedError(f"{manifest} has two columns called `{twice[0]}`; rename or delete one")
                    return header, [(number, cells) for number, cells in rows if any(cells)]
        except csv.Error as error:
            raise EdgedError(f"{manifest} is not CSV ({error}); look for a quote that is not closed") from error
    raise EdgedError(f"{manifest} has no header; add a row that names the columns `path` and `speaker`")
