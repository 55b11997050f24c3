"""`edged enroll` and `edged speakers`."""

import contextlib
import json
from collections.abc import Callable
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
    """Show who is enrolled, and whom the models in use were trained on."""
    from edged.speakers.store import Speaker

    shelf = open_shelf(home)
    trained = shelf.trained_speakers([shelf.in_use().stream, shelf.in_use().window])
    with open_store(home) as store, store.reading():
        enrolled = {speaker.name: speaker for speaker in store.speakers()}
    speakers = sorted(({name: Speaker(name, 0, 0.0) for name in trained} | enrolled).values())
    if as_json:
        rows = [speaker._asdict() | {"models": trained.get(speaker.name, [])} for speaker in speakers]
        print(json.dumps(rows, ensure_ascii=False))
        return
    for name, recordings, audio_s in speakers:
        models = f"\ttrained into {', '.join(trained[name])}" if name in trained else ""
        print(f"{printable(name)}\t{recordings} recording(s)\t{audio_s:.1f} s{models}")
    if not speakers:
        log.info("nobody is enrolled")


@app.command()
def remove(name: str, home: HomeOption = None) -> None:
    """Erase a speaker's recordings and voiceprints."""
    _change(speaker_name(name), home, lambda store: store.remove(speaker_name(name)), f"removed {name}")


@app.command()
def rename(old: str, new: str, home: HomeOption = None) -> None:
    """Give a speaker another name."""
    old, new = speaker_name(old), speaker_name(new)
    _change(old, home, lambda store: store.rename(old, new), f"renamed {old} to {new}")


def _change(name: str, home: Path | None, change: Callable[["Store"], None], done: str) -> None:
    """Changes someone's enrolment. A model that was trained on them cannot be changed, so that is an error."""
    shelf = open_shelf(home)
    with open_store(home) as store, store.writing():
        if enrolled := store.has(name) or name not in shelf.trained_speakers(shelf.names()):
            change(store)  # which says so if there is no such speaker
    if enrolled:
        print(printable(done), flush=True)
    if models := shelf.trained_speakers(shelf.names()).get(name):
        raise EdgedError(
            f"{name} is {'still ' if enrolled else ''}trained into {', '.join(models)}; "
            f"run `edged models remove {models[0]}`, and train again on a changed corpus"
        )
