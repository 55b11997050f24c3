"""Wakes the loop from another thread."""

import contextlib
import socket


class Bell:
    def __init__(self) -> None:
        self._heard, self.rope = socket.socketpair()
        self._heard.setblocking(False)
        self.rope.setblocking(False)

    def fileno(self) -> int:
        """Can be read from when the bell is rung until it is cleared."""
        return self._heard.fileno()

    def ring(self) -> None:
        with contextlib.suppress(OSError):  # it is ringing already, or closed
            self.rope.send(b"\0")

    def clear(self) -> None:
        with contextlib.suppress(BlockingIOError):
            self._heard.recv(4096)

    def close(self) -> None:
        self._heard.close()
        self.rope.close()
