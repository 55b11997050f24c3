"""Binds ZeroMQ endpoints so that they stay local, private and this daemon's own."""

import contextlib
import fcntl
import grp
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

import zmq

from edged.errors import EdgedError

Socket = zmq.Socket[bytes]

_LOOPBACK = re.compile(r"tcp://(127\.\d+\.\d+\.\d+|localhost|\[::1\]):(\d+)")
_MAX_PORT = 65_535


@contextlib.contextmanager
def bound(socket: Socket, endpoint: str, group: str | None = None) -> Iterator[None]:
    """Binds for the length of the block, then closes the socket. An ipc socket is its owner's, and `group`'s."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(socket)
        try:
            if endpoint.startswith("ipc://") and not endpoint.startswith("ipc://@"):
                stack.enter_context(_bound_ipc(socket, Path(endpoint.removeprefix("ipc://")), group))
            elif (local := _LOOPBACK.fullmatch(endpoint)) and 0 < int(local[2]) <= _MAX_PORT:
                socket.ipv6 = local[1] == "[::1]"
                socket.bind(endpoint.replace("localhost", "127.0.0.1"))
            else:
                raise EdgedError("use ipc://PATH or tcp://127.0.0.1:PORT, since names and audio are sent unencrypted")
        except (OSError, zmq.ZMQError) as error:
            raise EdgedError(f"cannot bind {endpoint}: {os.strerror(error.errno or 0)}") from error
        except EdgedError as error:
            raise EdgedError(f"cannot bind {endpoint}: {error}") from error
        yield


def connect(socket: Socket, endpoint: str) -> None:
    try:
        socket.ipv6 = "[" in endpoint
        socket.connect(endpoint)
    except zmq.ZMQError as error:
        problem = os.strerror(error.errno or 0)
        raise EdgedError(f"cannot connect to {endpoint}: {problem}; use ipc://PATH or tcp://HOST:PORT") from error


@contextlib.contextmanager
def _bound_ipc(socket: Socket, path: Path, group: str | None) -> Iterator[None]:
    """ZeroMQ silently replaces whatever is at the path, be it a running daemon's socket or an ordinary file."""
    if len(os.fsencode(path)) > zmq.IPC_PATH_MAX_LEN:
        raise EdgedError(f"a socket's path can have at most {zmq.IPC_PATH_MAX_LEN} bytes; choose a shorter endpoint")
    if os.path.lexists(path) and not stat.S_ISSOCK(path.lstat().st_mode):
        raise EdgedError("something that is not a socket is there; choose another path")
    with os.fdopen(os.open(f"{path}.lock", os.O_CREAT | os.O_RDONLY | os.O_NOFOLLOW, 0o600)) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise EdgedError("another edged is using it; stop that one, or choose another endpoint") from error
        umask = os.umask(0o177)
        try:
            socket.bind(f"ipc://{path}")
        finally:
            os.umask(umask)
        try:
            if group:
                os.chown(path, -1, _group_id(group))
                path.chmod(0o660)
            yield
        finally:
            path.unlink(missing_ok=True)


def _group_id(group: str) -> int:
    try:
        return grp.getgrnam(group).gr_gid
    except KeyError as error:
        raise EdgedError(f"there is no group {group!r}; create it, or change socket-group") from error
