"""Receives a daemon's events."""

import zmq

from edged import events
from edged.endpoints import Socket, connect


class Subscriber:
    """Connects in the background and reconnects by itself, so it can be started before the daemon."""

    def __init__(self, endpoint: str, backlog: int = 1_000) -> None:
        """`backlog` is how many unread events are kept on this side; 0 keeps all."""
        self._socket = Socket(zmq.Context.instance(), zmq.SUB)
        self._socket.linger = 0
        self._socket.rcvhwm = backlog
        self._socket.subscribe(b"")
        connect(self._socket, endpoint)

    def receive(self, timeout_s: float) -> events.Event | None:
        """The next event, or None if none comes in time."""
        if not self._socket.poll(round(1000 * timeout_s)):
            return None
        return events.decode(self._socket.recv_multipart()[1])

    def close(self) -> None:
        self._socket.close()
