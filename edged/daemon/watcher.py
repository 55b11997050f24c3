"""Keeps the daemon's gallery in step with the speaker store."""

import contextlib
import logging
import queue
import threading
from pathlib import Path

from edged.errors import EdgedError
from edged.model.models import Models
from edged.speakers.gallery import Gallery
from edged.speakers.library import Library
from edged.speakers.store import Store

log = logging.getLogger(__name__)


class GalleryWatcher:
    """Loads on a worker, since the store may be locked and voiceprints may need computing."""

    def __init__(self, path: Path, models: Models) -> None:
        self._path, self._models = path, models
        self._loaded: queue.SimpleQueue[Gallery] = queue.SimpleQueue()
        self._worker = threading.Thread()
        self._seen: tuple[int, int] | None = None

    def load(self) -> Gallery:
        self._seen = self._signature()
        with contextlib.closing(Store(self._path)) as store:
            return Library(store, self._models).gallery()

    def poll(self) -> Gallery | None:
        """A new gallery, if one is ready. Starts loading one if the store has changed."""
        if not self._worker.is_alive() and self._signature() != self._seen:
            self._worker = threading.Thread(target=self._reload, daemon=True)
            self._worker.start()
        return None if self._loaded.empty() else self._loaded.get()

    def _reload(self) -> None:
        try:
            self._loaded.put(gallery := self.load())
            log.info("%d speaker(s) enrolled", len(gallery.names))
        except EdgedError as error:
            log.error("%s; keeping the speakers already loaded", error)

    def _signature(self) -> tuple[int, int] | None:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns
