"""Identifies the speakers in files, by streaming them through the engine several at a time."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from edged.arrays import Floats
from edged.audio.convert import rechunk
from edged.audio.decode import read_chunks
from edged.engine.core import Engine, Step
from edged.engine.rings import MAX_WRITE_SAMPLES
from edged.engine.turns import Decision
from edged.errors import EdgedError
from edged.events import Identity, Latency
from edged.names import path_as_text
from edged.reporter import Reporter, latency_until_now

BATCH = 32


@dataclass
class _File:
    name: str
    chunks: Iterator[Floats]
    found: deque[tuple[Decision, Latency]] = field(default_factory=deque)
    error: EdgedError | None = None
    done: bool = False


def identify_files(engine: Engine, paths: Iterable[str]) -> Iterator[Identity | EdgedError]:
    """Each file's events, file after file. A file that cannot be read gives its error, and the rest go on."""
    return identify_streams(engine, ((path_as_text(path), read_chunks(path)) for path in paths))


def identify_streams(
    engine: Engine, streams: Iterable[tuple[str, Iterable[Floats]]]
) -> Iterator[Identity | EdgedError]:
    """The same for named streams of 16 kHz mono chunks."""
    reporter, waiting = Reporter(), deque(streams)
    unreported: deque[_File] = deque()
    reading: dict[int, _File] = {}

    def collect(steps: Iterator[Step]) -> None:
        started = time.monotonic()
        for step in steps:
            for decision in step.decisions:  # a file's audio is there when it is wanted, so it never queues
                reading[decision.slot].found.append((decision, latency_until_now(started, started)))
            for slot in step.closed:
                reading.pop(slot).done = True
            started = time.monotonic()

    while waiting or reading:
        while waiting and engine.free_slots:
            name, chunks = waiting.popleft()
            reading[engine.open()] = file = _File(name, rechunk(chunks, MAX_WRITE_SAMPLES))
            unreported.append(file)
        for slot, file in list(reading.items()):
            try:
                chunk = next(file.chunks, None)
            except EdgedError as error:
                chunk, file.error = None, error
            collect(engine.close(slot) if chunk is None else engine.write(np.array([slot]), chunk[None]))
        collect(engine.drain(wait=True))
        yield from _in_order(unreported, reporter)


def _in_order(files: deque[_File], reporter: Reporter) -> Iterator[Identity | EdgedError]:
    while files:
        file = files[0]
        while file.found:
            yield reporter.identity(file.name, *file.found.popleft())
        if not file.done:
            return
        if file.error:
            yield file.error
        files.popleft()
