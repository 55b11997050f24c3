"""The open streams: takes the sources' audio to the engine, and the engine's decisions to the publisher."""

import logging
import time
from collections.abc import Callable, Iterator

from edged import events
from edged.arrays import Floats, Indices
from edged.audio import RATE_HZ, STEP_S
from edged.daemon.meter import Meter
from edged.engine.core import Engine, Step
from edged.engine.encoder import Lap, no_lap
from edged.engine.turns import Decision
from edged.errors import EdgedError
from edged.reporter import Reporter, latency_until_now
from edged.speakers.gallery import Gallery

log = logging.getLogger(__name__)

_LOG_REJECTIONS_EVERY_S = 5.0


class Streams:
    """The sources' `Sink`."""

    def __init__(
        self, engine: Engine, provider: str, send: Callable[[events.Event], None], meter: Meter, lap: Lap = no_lap
    ) -> None:
        self._engine, self._provider = engine, provider
        self._send, self._meter, self._lap = send, meter, lap
        self._reporter = Reporter()
        self._names: dict[int, str] = {}
        self._slots: dict[str, int] = {}
        self._closing: dict[int, tuple[events.SourceStatus, float]] = {}
        self._speaking: dict[str, events.Speaking] = {}
        self._dropped_s = 0.0
        self._rejected = 0
        self._log_rejection_at = 0.0

    def open(self, stream: str) -> int:
        if self._slots.get(stream) in self._closing or (self._closing and not self._engine.free_slots):
            self._publish(self._engine.drain(wait=True))
        if stream in self._slots:
            raise EdgedError(f"another source has a stream called {stream!r}")
        slot = self._slots[stream] = self._engine.open()
        self._names[slot] = stream
        self.report(slot, "opened")
        return slot

    def write(self, slots: Indices, samples: Floats, arrived: float) -> None:
        self._publish(self._engine.write(slots, samples, arrived))

    def drain(self) -> None:
        self._publish(self._engine.drain())

    def report(self, slot: int, status: events.SourceStatus, dropped_s: float = 0.0) -> None:
        self._report(slot, status, self._engine.position(slot) / RATE_HZ, dropped_s)

    def _report(self, slot: int, status: events.SourceStatus, at: float, dropped_s: float = 0.0) -> None:
        envelope = self._reporter.envelope()
        self._send(events.Source(**envelope, stream=self._names[slot], status=status, at=at, dropped_s=dropped_s))

    def interrupt(self, slot: int, status: events.SourceStatus, dropped_s: float = 0.0) -> None:
        self._publish(self._engine.skip(slot, round(dropped_s * RATE_HZ), time.monotonic()))
        self._dropped_s += dropped_s
        self.report(slot, status, dropped_s)

    def close(self, slot: int, status: events.SourceStatus = "closed") -> None:
        self._closing[slot] = status, self._engine.position(slot) / RATE_HZ
        self._publish(self._engine.close(slot, time.monotonic()))

    def close_all(self) -> None:
        for slot in list(self._names.keys() - self._closing.keys()):
            self.close(slot)
        self._publish(self._engine.drain(wait=True))

    def reject(self, reason: str) -> None:
        self._rejected += 1
        if (now := time.monotonic()) >= self._log_rejection_at:
            self._log_rejection_at = now + _LOG_REJECTIONS_EVERY_S
            log.warning("rejected a message (%d so far): %s", self._rejected, reason)

    def use_gallery(self, gallery: Gallery) -> None:
        self._engine.use_gallery(gallery)
        nameable = {None, *gallery.names}
        self._speaking = {stream: now for stream, now in self._speaking.items() if now.speaker in nameable}

    def send_stats(self) -> None:
        latency_ms, real_time_factor = self._meter.read()
        stats = events.Stats(
            **self._reporter.envelope(),
            provider=self._provider,
            enrolled=len(self._engine.gallery.names),
            streams=len(self._names),
            latency_ms=latency_ms,
            real_time_factor=real_time_factor,
            audio_s=round(self._meter.steps * STEP_S, 1),
            dropped_s=self._dropped_s,
            rejected_messages=self._rejected,
            speaking=self._speaking,
        )
        self._send(stats)

    def _publish(self, steps: Iterator[Step]) -> None:
        started = time.monotonic()
        for step in steps:
            for decision in step.decisions:
                self._announce(decision, started)
            for slot in step.closed:
                self._report(slot, *self._closing.pop(slot))
                del self._slots[self._names.pop(slot)]
            done = time.monotonic()
            self._lap("publish")
            self._meter.add(done - step.stamps, done - started)
            started = done

    def _announce(self, decision: Decision, started: float) -> None:
        stream = self._names[decision.slot]
        event = self._reporter.identity(stream, decision, latency_until_now(decision.stamp, started))
        self._send(event)
        if event.final:
            self._speaking.pop(stream, None)
        else:
            self._speaking[stream] = events.Speaking(event.start, event.state, event.speaker, event.confidence)
