"""Whether the system service, in its sandbox and as its own user, can run this Python."""

import stat
import sys
from collections.abc import Iterable
from pathlib import Path

import msgspec

import edged

_HIDDEN = {
    "/home": "ProtectHome",
    "/root": "ProtectHome",
    "/run/user": "ProtectHome",
    "/tmp": "PrivateTmp",
    "/var/tmp": "PrivateTmp",
}


def needed_paths() -> list[Path]:
    """The interpreter, its standard library, edged, and one of its dependencies."""
    return [Path(sys.executable), Path(sys.base_prefix), Path(edged.__file__), Path(msgspec.__file__)]


def why_unreachable(paths: Iterable[Path]) -> str | None:
    for path in (form for given in paths for form in (given.absolute(), given.resolve())):
        for folder, setting in _HIDDEN.items():
            if path.is_relative_to(folder):
                return f"{setting} hides {path}"
        for part in (*reversed(path.parents), path):
            if not part.stat().st_mode & (stat.S_IXOTH if part.is_dir() else stat.S_IROTH):
                return f"{part} is closed to other users"
    return None
