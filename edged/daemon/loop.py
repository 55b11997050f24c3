"""The daemon's loop."""

import contextlib
import gc
import logging
import math
import signal
import time
from collections.abc import Iterator
from pathlib import Path

import zmq

from edged.bell import Bell
from edged.daemon.meter import Meter
from edged.daemon.notify import notify
from edged.daemon.publisher import Publisher, open_publisher
from edged.daemon.streams import Streams
from edged.daemon.watcher import GalleryWatcher
from edged.daemon.worker import WindowWorker
from edged.engine.core import Engine
from edged.engine.encoder import Lap, no_lap
from edged.errors import EdgedError
from edged.home import Home
from edged.model.provider import start_runners
from edged.model.shelf import Shelf
from edged.settings import Settings
from edged.sources.base import Source
from edged.sources.specs import open_sources, parse_specs
from edged.speakers.library import warn_if_empty

log = logging.getLogger(__name__)

_TICK_S = 1.0


def run_daemon(settings: Settings, meter: Meter | None = None, lap: Lap = no_lap) -> None:
    """Runs until every source has ended, or until SIGTERM or SIGINT. A bench passes its own `meter` and `lap`."""
    specs = parse_specs(settings)
    home = Home(settings.home).create()
    endpoint = settings.publish or home.events_endpoint
    capacity = settings.max_streams if any(spec.kind == "zmq" for spec in specs) else len(specs)
    meter = meter or Meter()
    with contextlib.ExitStack() as stack:
        context = stack.enter_context(zmq.Context())
        publisher = stack.enter_context(open_publisher(context, endpoint, settings.socket_group))
        sources = open_sources(specs, settings, context, stack)
        models = Shelf(home).load(Path(settings.model) if settings.model else None)
        watcher = GalleryWatcher(home.speakers, models)
        gallery = watcher.load()
        runners = start_runners(models, capacity, settings.provider)
        worker = WindowWorker(runners.window.embed, runners.window.batch) if runners.window else None
        if worker:
            stack.callback(worker.close)
        engine = Engine(runners, gallery, settings.false_name_rate, worker, lap)
        streams = Streams(engine, runners.provider, publisher.send, meter, lap)
        stop = stack.enter_context(_stop_signal())
        warn_if_empty(gallery)
        gc.freeze()  # or a full collection would walk every import's objects in the middle of a step

        kinds = " and ".join(model.metadata.kind for model in (models.stream, models.window) if model)
        status = f"{len(gallery.names)} speaker(s) enrolled, {kinds} on {runners.provider}, publishing on {endpoint}"
        log.info("ready: %s", status)
        notify(f"READY=1\nSTATUS={status}")
        loop = _Loop(publisher, streams, watcher, meter, stop, worker.bell if worker else None, lap)
        try:
            loop.run(sources, settings.wait_for_subscriber)
        finally:
            notify("STOPPING=1")
            streams.close_all()
            meter.tick()
            streams.send_stats()
    if any(source.failed for source in sources):
        raise EdgedError("a source ended early; its error is above")


@contextlib.contextmanager
def _stop_signal() -> Iterator[int]:
    """A descriptor that can be read once SIGTERM or SIGINT has come."""
    with contextlib.closing(Bell()) as bell:
        handlers = {number: signal.signal(number, lambda *_: None) for number in (signal.SIGTERM, signal.SIGINT)}
        earlier = signal.set_wakeup_fd(bell.rope.fileno())
        try:
            yield bell.fileno()
        finally:
            signal.set_wakeup_fd(earlier)
            for number, handler in handlers.items():
                signal.signal(number, handler)


class _Loop:
    def __init__(
        self,
        publisher: Publisher,
        streams: Streams,
        watcher: GalleryWatcher,
        meter: Meter,
        stop: int,
        answered: Bell | None,
        lap: Lap,
    ) -> None:
        self._publisher, self._streams, self._watcher = publisher, streams, watcher
        self._meter, self._stop, self._lap = meter, stop, lap
        self._poller = zmq.Poller()
        self._poller.register(stop, zmq.POLLIN)
        self._poller.register(publisher.socket, zmq.POLLIN)
        self._answered = answered
        if answered:
            self._poller.register(answered.fileno(), zmq.POLLIN)
        self._next_tick = time.monotonic() + _TICK_S
        self._subscribed = self._stopped = False

    def run(self, sources: list[Source], wait_for_subscriber: bool) -> None:
        while wait_for_subscriber and not self._subscribed:
            self._turn([])
            if self._stopped:
                return
        for source in sources:
            source.start(self._streams)
            if source.pollable is not None:
                self._poller.register(source.pollable, zmq.POLLIN)
        while sources and not self._stopped:
            self._turn(sources)
            sources = [source for source in sources if not source.ended]

    def _turn(self, sources: list[Source]) -> None:
        dues = [source.due() for source in sources]
        wait_s = min([self._next_tick, *dues]) - time.monotonic()
        readable = dict(self._poller.poll(math.ceil(1000 * max(wait_s, 0))))
        self._lap("wait")
        now = time.monotonic()
        for source, due in zip(sources, dues, strict=True):
            if due <= now or source.pollable in readable:
                source.pump(self._streams)
                if source.ended and source.pollable is not None:
                    self._poller.unregister(source.pollable)
        if self._answered and self._answered.fileno() in readable:
            self._answered.clear()
        self._streams.drain()

        self._stopped = self._stop in readable
        if self._publisher.socket in readable and self._publisher.has_new_subscriber():
            self._subscribed = True
            self._streams.send_stats()  # so that it knows at once who is speaking
        if now >= self._next_tick:
            self._next_tick = max(self._next_tick, now - _TICK_S / 2) + _TICK_S
            self._meter.tick()
            self._streams.send_stats()
            notify("WATCHDOG=1")
        if gallery := self._watcher.poll():
            self._streams.use_gallery(gallery)
