"""`edged enroll` and `edged speakers`."""

import contextlib
import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edged.cli.console import log, printable
from edged.cli.models import open_shelf
from edged.cli.options import HomeOption, JsonOption, ModelOption
from edged.errors import EdgedError
from edged.names import speaker_name

if TYPE_CHECKING:
    from edged.speakers.store import Store

app = typer.Typer(help="List, rename or remove enrolled speakers.")


def open_store(home: Path | None) -> "contextlib.closing[Store]":
    from edged.home import Home
    from edged.speakers.store import Store

    return contextlib.closing(Store(Home(home).create().speakers))


def enroll(
    name: Annotated[str | None, typer.Argument(metavar="NAME")] = None,
    files: Annotated[list[Path] | None, typer.Argument(metavar="FILE...")] = None,
    folder: Annotated[
        Path | None, typer.Option("--from", metavar="DIR", help="Enrol everyone in DIR, a folder per speaker.")
    ] = None,
    home: HomeOption = None,
    model: ModelOption = None,
) -> None:
    """Enrol a speaker from 10 s or more of their speech, or add recordings to one."""
    from edged.speakers.enrolment import Enroller, speaker_folders
    from edged.speakers.library import Library

    if folder and name is None:
        speakers = list(speaker_folders(folder))
    elif name is not None and files and not folder:
        speakers = [(name, files)]
    else:
        raise EdgedError("give a name and recordings (`edged enroll alice alice.wav`), or --from DIR alone")
    refused = []
    with open_store(home) as store:
        enroller = Enroller(Library(store, open_shelf(home).load(model)))
        for speaker, paths in speakers:
            try:
                enrolled = enroller.enrol(speaker, paths)
            except EdgedError as error:
                log.error("%s", error)
                refused.append(speaker)
            else:
                print(printable(f"enrolled {enrolled.name}: {enrolled.speech_s:.1f} s of speech"), flush=True)
    if refused:
        if folder:
            log.error("refused %d of %d speakers: %s", len(refused), len(speakers), ", ".join(refused))
        raise typer.Exit(1)


@app.command("list")
def list_speakers(as_json: JsonOption = False, home: HomeOption = None) -> None:
    """Show who is enrolled."""
    with open_store(home) as store, store.reading():
        speakers = store.speakers()
    if as_json:
        print(json.dumps([speaker._asdict() for speaker in speakers], ensure_ascii=False))
        return
    for speaker in speakers:
        print(f"{printable(speaker.name)}\t{speaker.recordings} recording(s)\t{speaker.audio_s:.1f} s")
    if not speakers:
        log.info("nobody is enrolled")


@app.command()
def remove(name: str, home: HomeOption = None) -> None:
    """Erase a speaker's recordings and voiceprints."""
    with open_store(home) as store, store.writing():
        store.remove(speaker_name(name))
    print(printable(f"removed {name}"))


@app.command()
def rename(old: str, new: str, home: HomeOption = None) -> None:
    """Give a speaker another name."""
    with open_store(home) as store, store.writing():
        store.rename(speaker_name(old), speaker_name(new))
    print(printable(f"renamed {old} to {new}"))
