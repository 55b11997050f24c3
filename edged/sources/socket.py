"""`zmq:ENDPOINT`: a bound PULL socket that carries any number of named streams."""

import contextlib
import time
from dataclasses import dataclass

import numpy as np
import zmq

from edged.arrays import Indices
from edged.audio import RATE_HZ
from edged.audio.convert import Converter, sanitise
from edged.endpoints import Socket, bound
from edged.errors import EdgedError
from edged.events import SourceStatus
from edged.settings import Settings
from edged.sources.base import Sink, Source
from edged.sources.messages import MAX_FRAME_BYTES, Header, Message, parse_message

# Taking many messages before stepping makes a batch; taking them for too long starves the step.
_GATHER_S = 0.005
_QUEUED_MESSAGES = 256
_EXPIRY_CHECK_S = 0.5


@dataclass(frozen=True)
class _Stream:
    slot: int
    converter: Converter


class SocketSource(Source):
    def __init__(self, context: zmq.Context[Socket], endpoint: str, settings: Settings) -> None:
        self._socket = context.socket(zmq.PULL)
        self._socket.linger, self._socket.maxmsgsize, self._socket.rcvhwm = 0, MAX_FRAME_BYTES, _QUEUED_MESSAGES
        self._binding = contextlib.ExitStack()
        self._binding.enter_context(bound(self._socket, endpoint, settings.socket_group))
        self.pollable = self._socket
        self._idle_timeout_s = settings.idle_timeout_s
        self._streams: dict[str, _Stream] = {}
        self._slots_by_header: dict[Header, Indices] = {}
        self._heard = np.zeros(settings.max_streams)

    def start(self, sink: Sink) -> None:
        self._next_check = time.monotonic() + _EXPIRY_CHECK_S

    def due(self) -> float:
        return self._next_check

    def pump(self, sink: Sink) -> None:
        stop = time.monotonic() + _GATHER_S
        while (arrived := time.monotonic()) < stop:
            try:
                self._take(sink, parse_message(self._socket.recv_multipart(zmq.NOBLOCK)), arrived)
            except zmq.Again:
                break
            except EdgedError as error:
                sink.reject(str(error))
        if arrived >= self._next_check:
            self._next_check = arrived + _EXPIRY_CHECK_S
            idle = self._heard < arrived - self._idle_timeout_s
            for name in [name for name, stream in self._streams.items() if idle[stream.slot]]:
                self._end(sink, name, "lost", arrived)

    def close(self) -> None:
        self._binding.close()

    def _take(self, sink: Sink, message: Message, arrived: float) -> None:
        header, samples = message
        if len(samples) or not header.end:
            slots = self._slots(sink, header)
            self._heard[slots] = arrived
            if header.rate == RATE_HZ and header.channel_count == len(slots):
                sink.write(slots, sanitise(samples).T, arrived)
            else:
                for name, own in zip(header.names, np.split(samples, len(slots), axis=1), strict=True):
                    stream = self._streams[name]
                    sink.write(np.array([stream.slot]), stream.converter.push(own)[None], arrived)
        if header.end:
            for name in header.names:
                if name in self._streams:
                    self._end(sink, name, "closed", arrived)

    def _slots(self, sink: Sink, header: Header) -> Indices:
        """Opens the streams that are new."""
        if (slots := self._slots_by_header.get(header)) is not None:
            return slots
        layout = header.rate, header.channel_count // len(header.names)
        for name in header.names:
            if name not in self._streams:
                self._streams[name] = stream = _Stream(sink.open(name), Converter(*layout))
                self._heard[stream.slot] = time.monotonic()
            elif layout != (self._streams[name].converter.rate_hz, self._streams[name].converter.channels):
                raise EdgedError(f"stream {name!r} changed its rate or channels; end it first")
        if len(self._slots_by_header) > len(self._streams):
            self._slots_by_header.clear()
        slots = self._slots_by_header[header] = np.array([self._streams[name].slot for name in header.names])
        return slots

    def _end(self, sink: Sink, name: str, status: SourceStatus, arrived: float) -> None:
        stream = self._streams.pop(name)
        self._slots_by_header.clear()
        sink.write(np.array([stream.slot]), stream.converter.flush()[None], arrived)
        sink.close(stream.slot, status)
