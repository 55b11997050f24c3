"""The folder that holds the speakers and the default socket."""

import os
from pathlib import Path

import platformdirs

from edged.errors import EdgedError


class Home:
    def __init__(self, folder: Path | str | None = None) -> None:
        folder = folder or os.environ.get("EDGED_HOME") or platformdirs.user_data_path("edged")
        self.folder = Path(folder).expanduser().absolute()
        self.speakers = self.folder / "speakers.sqlite"
        self.events_endpoint = f"ipc://{self.folder / 'events.sock'}"

    def create(self) -> "Home":
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise EdgedError(f"cannot create {self.folder}: {error.strerror}; choose another with --home") from error
        return self
