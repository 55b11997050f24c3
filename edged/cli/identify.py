"""`edged identify`."""

from typing import Annotated

import typer

from edged.cli.console import log
from edged.cli.options import HomeOption, ModelOption, ProviderOption
from edged.cli.speakers import open_store
from edged.errors import EdgedError
from edged.names import path_as_text
from edged.settings import Provider


def identify(
    files: Annotated[list[str], typer.Argument(metavar="FILE...")],
    as_json: Annotated[bool, typer.Option("--json", help="Print every identity event, one to a line.")] = False,
    provider: ProviderOption = Provider.CPU,
    home: HomeOption = None,
    model: ModelOption = None,
) -> None:
    """Say who speaks when in audio files."""
    from edged.cli.lines import json_line, turn_line
    from edged.engine.core import Engine
    from edged.identify import BATCH, identify_files
    from edged.model.file import load_models
    from edged.model.provider import start_runners
    from edged.speakers.library import Library, warn_if_empty

    models = load_models(model)
    with open_store(home) as store:
        gallery = Library(store, models).gallery()
    engine = Engine(start_runners(models, min(len(files), BATCH), provider), gallery)
    heard: set[str] = set()
    failed = False
    for result in identify_files(engine, files):
        if isinstance(result, EdgedError):
            log.error("%s", result)
            failed = True
            continue
        if not heard:
            warn_if_empty(gallery)
        heard.add(result.stream)
        if as_json:
            print(json_line(result))
        elif result.final:
            print(turn_line(result))
    if failed:
        raise typer.Exit(1)
    if not heard:
        warn_if_empty(gallery)
    for path in files:
        if path_as_text(path) not in heard:
            log.info("no speech in %s", path)
