"""The store as one set of models sees it."""

import logging

from edged.arrays import Floats
from edged.audio.pcm import from_s16le
from edged.model.file import Models
from edged.model.provider import start_runners
from edged.speakers import voiceprint
from edged.speakers.gallery import Gallery
from edged.speakers.store import Store

log = logging.getLogger(__name__)


class Library:
    """Voiceprints are always computed on the CPU, from the recordings as stored."""

    def __init__(self, store: Store, models: Models) -> None:
        self.store = store
        self.runners = start_runners(models, voiceprint.BATCH)
        self._method = f"{voiceprint.VERSION}-{models.digest}"

    def gallery(self) -> Gallery:
        return Gallery(self.voiceprints())

    def voiceprints(self) -> dict[str, Floats]:
        """Everyone's centres. Those that these models have not computed yet are computed and stored."""
        while True:
            with self.store.reading():
                stored = self.store.voiceprints(self._method)
            missing = [name for name, centres in stored.items() if centres is None]
            if not missing:
                return {name: centres for name, centres in stored.items() if centres is not None}
            log.info("computing %d voiceprint(s) for this model", len(missing))
            for name in missing:
                with self.store.writing():
                    if self.store.has(name):  # they may just have been removed
                        self.recompute(name)

    def recompute(self, name: str) -> voiceprint.Voiceprint:
        """Call this inside `Store.writing`."""
        found = voiceprint.compute_voiceprint(self.runners, map(from_s16le, self.store.recordings(name)))
        self.store.set_voiceprint(name, self._method, found.centres)
        return found


def warn_if_empty(gallery: Gallery) -> None:
    if not gallery.names:
        log.warning("nobody is enrolled, so everyone is unknown; add someone with `edged enroll NAME FILE`")
