"""The store as one set of models sees it."""

import logging

from edged.audio.pcm import from_s16le
from edged.model.models import Models
from edged.model.provider import start_runners
from edged.speakers import voiceprint
from edged.speakers.gallery import Gallery, Voiceprint
from edged.speakers.store import Store

log = logging.getLogger(__name__)


class Library:
    """Voiceprints are always computed on the CPU, from the recordings as stored."""

    def __init__(self, store: Store, models: Models) -> None:
        self.store = store
        self.runners = start_runners(models, voiceprint.BATCH)
        self._methods = [
            f"{voiceprint.VERSION}-{models.gate.digest}-{model.digest}"
            for model in (models.stream, models.window)
            if model
        ]

    def gallery(self) -> Gallery:
        return Gallery(self.voiceprints())

    def voiceprints(self) -> dict[str, Voiceprint]:
        """Everyone's. Those that these models have not computed yet are computed and stored."""
        while True:
            with self.store.reading():
                names = self.store.names()
                stored = [self.store.voiceprints(method) for method in self._methods]
            missing = [name for name in names if any(name not in centres for centres in stored)]
            if not missing:
                return {name: Voiceprint(*(centres[name] for centres in stored)) for name in names}
            log.info("computing %d voiceprint(s) for these models", len(missing))
            for name in missing:
                with self.store.writing():
                    if self.store.has(name):  # they may just have been removed
                        self.recompute(name)

    def recompute(self, name: str) -> tuple[Voiceprint, int]:
        """The voiceprint, and the steps of speech behind it. Call this inside `Store.writing`."""
        speech = voiceprint.find_speech(self.runners, map(from_s16le, self.store.recordings(name)))
        steps = sum(part.steps for part in speech)
        if not steps:  # another gate accepted these recordings, so use them whole rather than lose the speaker
            speech = [voiceprint.whole(from_s16le(pcm)) for pcm in self.store.recordings(name)]
        found = voiceprint.compute_voiceprint(self.runners, speech)
        for method, centres in zip(self._methods, found, strict=False):
            if centres is not None:
                self.store.set_voiceprint(name, method, centres)
        return found, steps


def warn_if_empty(gallery: Gallery) -> None:
    if not gallery.names:
        log.warning("nobody is enrolled, so everyone is unknown; add someone with `edged enroll NAME FILE`")
