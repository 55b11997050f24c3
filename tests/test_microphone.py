import contextlib
import csv
import json
import signal
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

from edged.audio.decode import read_audio
from edged.sources.capture import CaptureRing
from support.audio import silence, turn_of, write_audio
from support.decisions import final_names
from support.pulse import Pulse


@pytest.fixture
def pulse(edged):
    with tempfile.TemporaryDirectory(prefix="pulse-") as folder, contextlib.closing(Pulse(Path(folder))) as server:
        server.plug("mic0")
        edged.env |= server.env
        yield server


@pytest.fixture
def john(conversation, tmp_path):
    audio = np.concatenate([silence(0.5), turn_of(conversation, "john"), silence(1)])
    return write_audio(tmp_path / "john.wav", audio, "pcm_s16le")


@pytest.mark.parametrize(("model", "at_least"), [("bundled", 2), ("campplus", 3)])
def test_real_speech_into_a_microphone_is_named_to_a_subscriber_process(
    request, edged, pulse, corpora, tmp_path, model, at_least
):
    """The first four LibriSpeech speakers: three are enrolled, and each says two clips from other chapters.

    No name may be wrong. The bundled model alone may leave one speaker unknown.
    """
    if model == "campplus":
        edged("models", "add", request.getfixturevalue("encoder"))
    root = corpora / "eval/librispeech"
    rows = list(csv.DictReader((root / "manifest.csv").read_text().splitlines()))
    *known, stranger = sorted({row["speaker"] for row in rows})[:4]
    for speaker in known:
        edged("enroll", speaker, *(root / "enrol" / speaker).iterdir())
    turns = [
        np.concatenate([*map(read_audio, sorted((root / "test" / speaker).iterdir())[:2]), silence(1.5)])
        for speaker in [*known, stranger]
    ]
    path = write_audio(tmp_path / "speech.wav", np.concatenate([silence(0.5), *turns]), "pcm_s16le")

    pulse.make_default("mic0")
    watch = edged.start("watch", "--json", stdout=subprocess.PIPE)
    daemon = edged.start("run", "--wait-for-subscriber")
    events = map(json.loads, watch.stdout)
    next(event for event in events if event["type"] == "source")
    pulse.speak("mic0", path)
    daemon.terminate()
    heard = list(iter(lambda: (e := next(events)).get("status") != "closed" and e, False))
    heard = [event for event in heard if event["type"] == "identity"]

    ends = heard[0]["start"] - 0.75 + np.cumsum([len(turn) for turn in turns]) / 16_000
    names = [set() for _ in turns]
    for event in heard:
        names[np.searchsorted(ends, event["start"])].add(event["speaker"])
    assert all(found <= {speaker, None} for found, speaker in zip(names, [*known, None], strict=True))
    assert sum(speaker in found for found, speaker in zip(names, known, strict=False)) >= at_least
    assert daemon.wait(30) == 0


def test_devices_lists_the_microphone_and_a_missing_one_gets_one_line(edged, pulse):
    assert "mic:mic0\t" in edged("devices").stdout
    line = edged.refuses("run", "--source", "mic:absent")
    assert "no microphone matches 'absent'" in line
    assert "'mic0'" in line


def test_one_of_two_microphones_goes_and_comes_back(enrolled, pulse, john):
    pulse.plug("mic1")
    _, subscriber = enrolled.daemon("--source", "mic:mic0", "--source", "mic:mic1")
    subscriber.until(type="stats", streams=2)
    pulse.unplug("mic0")
    subscriber.until(status="lost", stream="mic0")
    pulse.speak("mic1", john)
    assert subscriber.until(final=True, stream="mic1")["speaker"] == "john"
    pulse.plug("mic0")
    assert subscriber.until(status="opened", stream="mic0")["dropped_s"] > 1
    pulse.speak("mic0", john)
    assert subscriber.until(final=True, stream="mic0")["speaker"] == "john"


def test_a_microphone_that_sends_only_zeros_is_reported(enrolled, pulse, john):
    _, subscriber = enrolled.daemon("--source", "mic:mic0")
    subscriber.until(status="silent")
    pulse.speak("mic0", john)
    subscriber.until(status="sound")
    subscriber.until(final=True)
    assert final_names(subscriber.identities("mic0")) == ["john"]


def test_a_stalled_sound_server_is_reported_and_does_not_hold_up_the_exit(enrolled, pulse):
    daemon, subscriber = enrolled.daemon("--source", "mic:mic0")
    subscriber.until(lambda stats: stats["audio_s"] > 0, type="stats")
    pulse.server.send_signal(signal.SIGSTOP)
    subscriber.until(status="lost")
    daemon.terminate()
    assert daemon.wait(30) == 0


def test_a_full_capture_ring_drops_the_oldest_audio_and_counts_it():
    ring = CaptureRing(blocks=3, block_samples=10, channels=1)
    for block in range(8):
        ring.put(np.full((10, 1), block, np.float32), arrived=block)
    assert [(block.samples[0, 0], block.lost_before) for block in ring.take()] == [(6, 60), (7, 0)]
    assert ring.take() == []
