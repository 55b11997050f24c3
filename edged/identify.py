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
from edged.engine.tracker import Decision
from edged.errors import EdgedError
from edged.events import Identity, Latency
from edged.names import path_as_text
from edged.reporter import Reporter, latency_until_now

BATCH = 32


@dataclass
class _File:
    path: str
    chunks: Iterator[Floats]
    found: deque[tuple[Decision, Latency]] = field(default_factory=deque)
    error: EdgedError | None = None
    done: bool = False


def identify_files(engine: Engine, paths: Iterable[str]) -> Iterator[Identity | EdgedError]:
    """Each file's events, file after file. A file that cannot be read gives its error, and the rest go on."""
    reporter, waiting = Reporter(), deque(paths)
    unreported: deque[_File] = deque()
    reading: dict[int, _File] = {}

    def collect(steps: Iterator[Step]) -> None:
        started = time.monotonic()
        for step in steps:
            for decision in step.decisions:  # a file's audio is there when it is wanted, so it never queues
                reading[decision.slot].found.append((decision, latency_until_now(started, started)))
            started = time.monotonic()

    while waiting or reading:
        while waiting and engine.free_slots:
            path = waiting.popleft()
            reading[engine.open()] = file = _File(path, rechunk(read_chunks(path), MAX_WRITE_SAMPLES))
            unreported.append(file)
        for slot, file in reading.items():
            try:
                collect(engine.write(np.array([slot]), next(file.chunks)[None]))
            except StopIteration:
                file.done = True
            except EdgedError as error:
                file.done, file.error = True, error
        collect(engine.drain())
        for slot in [slot for slot, file in reading.items() if file.done]:
            collect(engine.close(slot))
            del reading[slot]
        yield from _in_order(unreported, reporter)


def _in_order(files: deque[_File], reporter: Reporter) -> Iterator[Identity | EdgedError]:
    while files:
        file = files[0]
        while file.found:
            yield reporter.identity(path_as_text(file.path), *file.found.popleft())
        if not file.done:
            return
        if file.error:
            yield file.error
        files.popleft()
