"""Reads source specifications, `[STREAM=]KIND[:ARGUMENT]`, and opens them."""

import contextlib
import re
from typing import NamedTuple

from edged.endpoints import Binder
from edged.errors import EdgedError
from edged.names import MAX_NAME_CHARACTERS, check_name, path_as_text
from edged.settings import Settings
from edged.sources.base import Source

_SPEC = re.compile(r"(?:([^:=]+)=)?(mic|file|stdin|zmq)(?::(.*))?", re.DOTALL)


class Spec(NamedTuple):
    kind: str
    argument: str
    stream: str


def parse_specs(settings: Settings) -> list[Spec]:
    specs = [_parse(text) for text in settings.source]
    streams = [spec.stream for spec in specs if spec.kind != "zmq"]
    if sum(spec.kind == "stdin" for spec in specs) > 1:
        raise EdgedError("stdin can be a source only once")
    if twice := [name for name in streams if streams.count(name) > 1]:
        raise EdgedError(f"two sources are both called {twice[0]!r}; name them, as in kitchen=mic")
    if len(streams) > settings.max_streams:
        raise EdgedError(f"there are {len(streams)} sources and max-streams is {settings.max_streams}; raise it")
    return specs


def _parse(text: str) -> Spec:
    match = _SPEC.fullmatch(text)
    if not match or (match[2] in ("file", "zmq") and not match[3]):
        raise EdgedError(f"bad source {text!r}; use mic, mic:NAME, file:PATH, stdin or zmq:ENDPOINT")
    name, kind, argument = match[1], match[2], match[3] or ""
    if name and kind == "zmq":
        raise EdgedError(f"bad source {text!r}; a zmq source's messages name their own streams")
    default = path_as_text(argument)[-MAX_NAME_CHARACTERS:] if argument and kind != "stdin" else kind
    return Spec(kind, argument, check_name(name or default, "stream"))


def capacity_for(specs: list[Spec], settings: Settings) -> int:
    """How many streams these sources can have open at once."""
    return settings.max_streams if any(spec.kind == "zmq" for spec in specs) else len(specs)


def open_sources(specs: list[Spec], settings: Settings, binder: Binder, stack: contextlib.ExitStack) -> list[Source]:
    """Each kind is imported only if it is used: FFmpeg and PortAudio cost start-up time and memory."""
    sources: list[Source] = []
    for kind, argument, stream in specs:
        if kind == "mic":
            from edged.sources.mic import MicSource

            sources.append(MicSource(stream, argument, only_microphone=sum(s.kind == "mic" for s in specs) == 1))
        elif kind == "file":
            from edged.sources.file import FileSource

            sources.append(FileSource(stream, argument))
        elif kind == "stdin":
            from edged.sources.stdin import StdinSource

            sources.append(StdinSource(stream, argument))
        else:
            from edged.sources.socket import SocketSource

            sources.append(SocketSource(binder, argument, settings))
        stack.callback(sources[-1].close)
    return sources
