import json
import os
import subprocess
import sys

import numpy as np
import pytest

from edged.demo import CONVERSATION, ENROLMENT, true_turns
from support.audio import silence, turn_of, write_audio
from support.decisions import assert_same, final_names

FORMS = {
    "16-bit.wav": {"codec": "pcm_s16le"},
    "24-bit 96 kHz.wav": {"codec": "pcm_s24le", "rate": 96_000},
    "mu-law.wav": {"codec": "pcm_mulaw"},
    "song.mp3": {"codec": "libmp3lame", "rate": 44_100, "gains": (1, 1)},
    "memo.m4a": {"codec": "aac", "rate": 48_000},
    "browser.webm": {"codec": "libopus", "rate": 48_000},
    "10:30 lossless é.flac": {"codec": "flac", "rate": 22_050},
    "dead channel.wav": {"gains": (0, 1)},
    "antiphase.wav": {"gains": (1, -1), "rate": 48_000},
    "integer scale.wav": {"gains": (32_768,)},
}


@pytest.fixture
def john(conversation):
    return turn_of(conversation, "john")


def test_the_conversation_is_named_turn_by_turn(enrolled):
    events = enrolled.identify(CONVERSATION)
    assert final_names(events) == [turn.speaker for turn in true_turns()]
    assert [event["seq"] for event in events] == list(range(len(events)))
    assert events[0].keys() == {
        *("type", "schema", "run", "seq", "stream", "start", "end", "time", "final"),
        *("state", "speaker", "closest", "confidence", "latency_ms"),
    }
    assert {(event["type"], event["schema"], event["stream"]) for event in events} == {
        ("identity", 1, str(CONVERSATION))
    }
    assert len(enrolled("identify", CONVERSATION).stdout.splitlines()) == len(true_turns())


def test_every_form_of_a_file_gives_the_same_speaker(enrolled, john, tmp_path):
    paths = [str(write_audio(tmp_path / name, john, **form)) for name, form in FORMS.items()]
    names = {event["stream"]: event["speaker"] for event in enrolled.identify(*paths) if event["final"]}
    assert names == dict.fromkeys(paths, "john")


def test_telephone_audio_gets_the_right_name_or_none(enrolled, john, tmp_path):
    events = enrolled.identify(write_audio(tmp_path / "call.wav", john, "pcm_mulaw", 8_000))
    assert events[-1]["closest"] == "john"
    assert {event["speaker"] for event in events} <= {"john", None}


def test_many_files_come_out_in_order_and_each_as_if_alone(enrolled, conversation, tmp_path):
    paths = [str(write_audio(tmp_path / f"{n}.wav", conversation[: 160_000 - 3_000 * n])) for n in range(40)]
    events = enrolled.identify(*paths)
    assert [event["stream"] for event in events] == sorted((event["stream"] for event in events), key=paths.index)
    assert_same([event for event in events if event["stream"] == paths[35]], enrolled.identify(paths[35]))


def test_a_nan_does_not_spoil_the_next_turn(enrolled, john, tmp_path):
    audio = np.concatenate([np.array([np.nan, np.inf, 1e30], np.float32), silence(1), john])
    assert final_names(enrolled.identify(write_audio(tmp_path / "nan.wav", audio))) == ["john"]


def test_files_with_no_speech_say_so(enrolled, tmp_path):
    paths = [write_audio(tmp_path / f"{n}.wav", np.zeros(n, np.float32)) for n in (0, 1, 399, 400, 32_000)]
    result = enrolled("identify", "--json", *paths)
    assert result.stdout == ""
    assert result.stderr.count("no speech in") == len(paths)


def test_a_file_cut_short_gives_what_it_holds(enrolled, john, tmp_path):
    path = write_audio(tmp_path / "cut.flac", john, "flac")
    path.write_bytes(path.read_bytes()[:-5_000])
    assert final_names(enrolled.identify(path)) == ["john"]


def test_a_name_that_is_not_utf_8_is_still_read(enrolled, john, tmp_path):
    path = write_audio(tmp_path / "x.wav", john).rename(tmp_path / os.fsdecode(b"caf\xe9.wav"))
    assert enrolled.identify(path)[-1]["stream"].endswith("caf\\xe9.wav")


@pytest.mark.parametrize(
    "content", [b"", b"not audio", bytes(range(256)) * 40, None], ids=["empty", "text", "junk", "none"]
)
def test_an_undecodable_file_gets_one_line(edged, tmp_path, content):
    path = tmp_path / "bad.wav"
    if content is not None:
        path.write_bytes(content)
    assert f"cannot read {path}" in edged.refuses("identify", path)


def test_a_bad_file_does_not_stop_the_others(enrolled, tmp_path):
    result = enrolled("identify", "--json", tmp_path / "missing.wav", CONVERSATION, ok=False)
    assert "john" in final_names(map(json.loads, result.stdout.splitlines()))


def test_with_nobody_enrolled_it_warns_and_says_unknown(edged):
    result = edged("identify", "--json", CONVERSATION)
    assert result.stderr.count("nobody is enrolled") == 1
    assert {json.loads(line)["state"] for line in result.stdout.splitlines()} == {"pending", "unknown"}


@pytest.mark.parametrize("command", [["enroll", "--from", ENROLMENT], ["speakers", "list"], ["identify", CONVERSATION]])
def test_the_runtime_loads_no_training_library(edged, command):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "edged", *command, "--home", edged.home],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"tensorflow", "keras", "scipy", "sklearn"}
