"""`edged bench`."""

from pathlib import Path
from typing import Annotated

import typer

from edged.cli.options import JsonOption, ModelOption, ProviderOption
from edged.settings import Provider

app = typer.Typer(help="Measure edged on this machine.")


@app.command()
def latency(
    seconds: Annotated[
        float, typer.Option(min=1, max=3600, help="Audio for each condition, played in real time.")
    ] = 10,
    audio: Annotated[Path | None, typer.Option(metavar="FILE", help="Speech to use in place of the demo's.")] = None,
    noise: Annotated[Path | None, typer.Option(metavar="FILE", help="Noise to use in place of pink noise.")] = None,
    provider: ProviderOption = Provider.CPU,
    model: ModelOption = None,
    as_json: JsonOption = False,
) -> None:
    """Real-time factor and each stage's latency for one stream, on clean, noisy and stressed speech."""
    from edged_bench.latency import measure_latency
    from edged_bench.report import print_json, print_latency

    (print_json if as_json else print_latency)(measure_latency(seconds, audio, noise, provider, model))


@app.command()
def batch(
    streams: Annotated[
        list[int] | None, typer.Option(min=1, max=65_536, help="Repeatable.  [default: 1, 16, 256]")
    ] = None,
    provider: ProviderOption = Provider.CPU,
    model: ModelOption = None,
    as_json: JsonOption = False,
) -> None:
    """The engine's time for one step of many streams at once."""
    from edged_bench.batch import measure_batches
    from edged_bench.report import print_batches, print_json

    (print_json if as_json else print_batches)(measure_batches(streams or [1, 16, 256], provider, model))
