"""`edged run`, `watch` and `devices`."""

import contextlib
import functools
import signal
import time
from typing import Annotated

import typer

from edged.cli.console import log, printable
from edged.cli.options import ConfigOption, FalseNameRateOption, HomeOption, JsonOption, ModelOption
from edged.errors import EdgedError
from edged.settings import Provider, load_settings

_MISSING_S = 3.0
_STATS_LINE_EVERY_S = 10.0


def run(
    source: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SPEC",
            help="mic, mic:NAME, file:PATH, stdin or zmq:ENDPOINT. Repeatable.  [default: mic]",
        ),
    ] = None,
    publish: Annotated[
        str | None, typer.Option(metavar="ENDPOINT", help="Where events go.  [default: ipc://HOME/events.sock]")
    ] = None,
    control: Annotated[
        str | None, typer.Option(metavar="ENDPOINT", help="For live control.  [default: ipc://HOME/control.sock]")
    ] = None,
    metrics: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Serve Prometheus metrics.")] = None,
    config: ConfigOption = None,
    provider: Annotated[Provider | None, typer.Option(help="Where the models run.  [default: auto]")] = None,
    false_name_rate: FalseNameRateOption = None,
    max_streams: Annotated[int | None, typer.Option(help="How many streams may be open.  [default: 256]")] = None,
    idle_timeout_s: Annotated[
        float | None, typer.Option(help="End a zmq stream that sends nothing for this long.  [default: 10]")
    ] = None,
    socket_group: Annotated[str | None, typer.Option(metavar="GROUP", help="Open ipc sockets to this group.")] = None,
    wait_for_subscriber: Annotated[
        bool | None, typer.Option("--wait-for-subscriber", help="Start the sources once someone has subscribed.")
    ] = None,
    home: HomeOption = None,
    model: ModelOption = None,
) -> None:
    """Listen to live audio, and publish who is speaking."""
    read_settings = functools.partial(
        load_settings,
        config,
        home=home and str(home),
        source=source or None,
        publish=publish,
        control=control,
        metrics=metrics,
        provider=provider,
        model=model and str(model),
        false_name_rate=false_name_rate,
        max_streams=max_streams,
        idle_timeout_s=idle_timeout_s,
        socket_group=socket_group,
        wait_for_subscriber=wait_for_subscriber,
    )
    read_settings()  # a mistake is reported without waiting for the imports
    from edged.daemon.run import run_daemon

    run_daemon(read_settings)


def watch(
    as_json: JsonOption = False,
    connect: Annotated[
        str | None, typer.Option(metavar="ENDPOINT", help="The daemon's --publish, if that is not the default.")
    ] = None,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    """Print a running daemon's events."""
    from edged.cli.lines import event_line, json_line
    from edged.client import Subscriber
    from edged.events import Stats
    from edged.home import Home

    settings = load_settings(config, home=home and str(home), publish=connect)
    endpoint = settings.publish or Home(settings.home).events_endpoint
    missing, next_stats_line = False, 0.0
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    with contextlib.closing(Subscriber(endpoint)) as subscriber, contextlib.suppress(KeyboardInterrupt):
        while True:
            event = subscriber.receive(_MISSING_S)
            if event is None:
                if not missing:
                    log.warning("no daemon answers at %s; waiting for `edged run`", endpoint)
                next_stats_line = 0.0
            elif as_json:
                print(json_line(event), flush=True)
            elif not isinstance(event, Stats):
                print(event_line(event), flush=True)
            elif time.monotonic() >= next_stats_line:
                print(event_line(event), flush=True)
                next_stats_line = time.monotonic() + _STATS_LINE_EVERY_S
            missing = event is None


def devices() -> None:
    """List the microphones."""
    from edged.sources.devices import NO_DEVICES, input_devices, permission_fix

    found = input_devices()
    if not found:
        raise EdgedError(f"there is no microphone; {permission_fix() or NO_DEVICES}")
    for device in found:
        default = "\tdefault" if device.default else ""
        print(f"mic:{printable(device.name)}\t{device.rate_hz} Hz\t{device.channels} channel(s){default}")
