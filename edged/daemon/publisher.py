"""The socket that events go out on."""

import contextlib
from collections.abc import Iterator

import zmq

from edged import events
from edged.endpoints import Socket, bound

_LINGER_MS = 500  # long enough for the last events to reach a live subscriber; a frozen one cannot hold up the exit
_QUEUED_EVENTS = 20_000
_MAX_SUBSCRIPTION_BYTES = 4_096


class Publisher:
    """An XPUB socket: to subscribers it is a PUB, and it tells us when one joins."""

    def __init__(self, socket: Socket) -> None:
        self.socket = socket

    def send(self, event: events.Event) -> None:
        """Never blocks. A subscriber whose queue is full loses the event, and sees a jump in `seq`."""
        self.socket.send(events.topic(event), zmq.SNDMORE)
        self.socket.send(events.encode(event))

    def has_new_subscriber(self) -> bool:
        joined = False
        with contextlib.suppress(zmq.Again):
            while True:
                joined |= self.socket.recv(zmq.NOBLOCK).startswith(b"\x01")
        return joined


@contextlib.contextmanager
def open_publisher(context: zmq.Context[Socket], endpoint: str, group: str | None) -> Iterator[Publisher]:
    socket = context.socket(zmq.XPUB)
    socket.linger, socket.sndhwm, socket.maxmsgsize = _LINGER_MS, _QUEUED_EVENTS, _MAX_SUBSCRIPTION_BYTES
    socket.xpub_verbose = True
    with bound(socket, endpoint, group):
        yield Publisher(socket)
