"""`mic` and `mic:NAME`."""

import atexit
import contextlib
import logging
import threading
import time

import numpy as np

from edged.audio.convert import Converter
from edged.bell import Bell
from edged.errors import EdgedError
from edged.sources.base import Sink, Source
from edged.sources.capture import Block, Capture
from edged.sources.devices import find_device, portaudio, rescan

log = logging.getLogger(__name__)

_CHECK_S = 0.5
# Checks are counted, not seconds, so that a stall of this process is not taken for the device's.
_CHECKS_TO_LOSE = 6
_SILENT_S = 5.0
_RETRY_S = 1.0
_CLOSE_S = 0.5

_portaudio_lock = threading.Lock()  # its calls are not thread-safe


class MicSource(Source):
    """An unplugged or stalled device raises nothing: its callbacks just stop. It is then reopened by name."""

    def __init__(self, stream: str, device_name: str, only_microphone: bool) -> None:
        self._stream, self._device_name, self._may_rescan = stream, device_name, only_microphone
        device = find_device(device_name)
        self._bell = Bell()
        self._capture: Capture | None = Capture(device, self._bell.ring)
        self.pollable = self._bell.fileno()
        self._closing = threading.Event()
        self._converter: Converter | None = None
        self._lost_at: float | None = None
        self._empty_checks = 0
        self._zeros_s = 0.0
        atexit.unregister(portaudio()._exit_handler)  # it would wait for a stalled sound server for ever
        log.info("microphone %r: %d Hz, %d channel(s)", device.name, self._capture.rate_hz, self._capture.channels)

    def start(self, sink: Sink) -> None:
        self._slot = sink.open(self._stream)
        self._next_check = time.monotonic() + _CHECK_S
        if self._capture:
            self._capture.start()

    def due(self) -> float:
        return self._next_check

    def pump(self, sink: Sink) -> None:
        self._bell.clear()
        self._next_check = time.monotonic() + _CHECK_S
        if (capture := self._capture) is None:
            return
        blocks = capture.ring.take()
        for block in blocks:
            self._hand_over(sink, capture, block)
        self._empty_checks = 0 if blocks else self._empty_checks + 1
        if self._empty_checks >= _CHECKS_TO_LOSE:
            self._lose(sink, capture)

    def close(self) -> None:
        self._closing.set()
        if self._capture:
            closer = threading.Thread(target=self._release, args=[self._capture], daemon=True)
            closer.start()
            closer.join(_CLOSE_S)
        self._bell.close()

    def _hand_over(self, sink: Sink, capture: Capture, block: Block) -> None:
        block_s = len(block.samples) / capture.rate_hz
        if self._lost_at is not None:
            log.info("microphone of stream %r is back", self._stream)
            sink.interrupt(self._slot, "opened", max(block.arrived - block_s - self._lost_at, 0))
            self._lost_at = None
        elif block.lost_before:
            sink.interrupt(self._slot, "gap", block.lost_before / capture.rate_hz)
        self._converter = self._converter or Converter(capture.rate_hz, capture.channels)
        sink.write(np.array([self._slot]), self._converter.push(block.samples)[None], block.arrived)

        was_silent = self._zeros_s >= _SILENT_S
        self._zeros_s = 0.0 if block.samples.any() else self._zeros_s + block_s
        if was_silent != (self._zeros_s >= _SILENT_S):
            sink.report(self._slot, "sound" if was_silent else "silent")

    def _lose(self, sink: Sink, capture: Capture) -> None:
        if self._lost_at is None:
            log.warning("microphone of stream %r sends nothing; trying to reopen it", self._stream)
            sink.interrupt(self._slot, "lost")
            self._lost_at = time.monotonic() - _CHECKS_TO_LOSE * _CHECK_S
        self._capture, self._converter, self._empty_checks = None, None, 0
        threading.Thread(target=self._reopen, args=[capture], daemon=True).start()

    def _reopen(self, old: Capture) -> None:
        self._release(old)
        while not self._closing.wait(_RETRY_S):
            with _portaudio_lock, contextlib.suppress(EdgedError, portaudio().PortAudioError):
                if self._may_rescan:
                    rescan()
                capture = Capture(find_device(self._device_name), self._bell.ring)
                self._capture = capture  # if it does not start, it is lost again and released
                with contextlib.suppress(EdgedError):
                    capture.start()
                return

    @staticmethod
    def _release(capture: Capture) -> None:
        with _portaudio_lock:
            capture.close()
