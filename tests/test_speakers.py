import contextlib
import json
import shutil
import sqlite3

import numpy as np
import pytest

from edged.audio.decode import read_audio
from edged.audio.pcm import to_peak_s16le
from edged.demo import CONVERSATION, ENROLMENT
from support.audio import silence, turn_of, write_audio
from support.decisions import final_names

JOHN = ENROLMENT / "john/synthetic.opus"


def test_speakers_can_be_enrolled_listed_renamed_and_removed(edged):
    name = 'Zoë "Z" <b>/../x'
    assert "s of speech" in edged("enroll", "john", JOHN).stdout
    edged("speakers", "rename", "john", name)
    assert edged.names() == [name]
    assert name in final_names(edged.identify(CONVERSATION))
    edged("speakers", "remove", name)
    assert edged.names() == []


def test_enrolling_again_adds_only_new_recordings(enrolled, conversation, tmp_path):
    enrolled("enroll", "john", JOHN, write_audio(tmp_path / "more.wav", turn_of(conversation, "john")))
    speakers = json.loads(enrolled("speakers", "list", "--json").stdout)
    assert {speaker["name"]: speaker["recordings"] for speaker in speakers} == {"cori": 1, "john": 2, "ljspeech": 1}


def test_silence_is_refused(edged, tmp_path):
    assert "no speech" in edged.refuses("enroll", "nobody", write_audio(tmp_path / "quiet.wav", silence(5)))
    assert edged.names() == []


def test_nothing_is_stored_if_a_file_is_unreadable(edged, tmp_path):
    assert "cannot read" in edged.refuses("enroll", "john", JOHN, tmp_path / "missing.wav")
    assert edged.names() == []


def test_clipping_and_a_voice_already_enrolled_are_flagged(enrolled, tmp_path):
    assert "sounds like john" in enrolled("enroll", "twin", JOHN).stderr
    clipped = write_audio(tmp_path / "loud.wav", np.clip(20 * read_audio(JOHN), -1, 1))
    assert "clipped" in enrolled("enroll", "loud", clipped).stderr


def test_enrolling_a_folder_takes_whom_it_can_and_lists_the_rest(edged, tmp_path):
    root = shutil.copytree(ENROLMENT, tmp_path / "people")
    for stray in (".DS_Store", "john/.DS_Store", "john/notes.txt"):
        (root / stray).write_text("stray")
    (root / "empty").mkdir()
    (root / "mute").mkdir()
    write_audio(root / "mute/quiet.wav", silence(3))
    assert "refused 2 of 5 speakers: empty, mute" in edged("enroll", "--from", root, ok=False).stderr
    assert edged.names() == ["cori", "john", "ljspeech"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["enroll", " ", JOHN], "cannot be empty"),
        (["enroll", "a\nb", JOHN], "control character"),
        (["enroll", "x" * 257, JOHN], "at most 256"),
        (["enroll", "john"], "give a name and recordings"),
        (["speakers", "remove", "nobody"], "nobody called"),
        (["speakers", "rename", "john", "cori"], "already enrolled"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(enrolled, command, cause):
    assert cause in enrolled.refuses(*command)
    assert enrolled.names() == ["cori", "john", "ljspeech"]


def test_the_store_is_private_and_a_removed_speaker_is_erased(edged):
    edged.env["EDGED_HOME"] = str(home := edged.home / "new")
    edged("enroll", "john-the-removed", JOHN)
    store = home / "speakers.sqlite"
    assert (home.stat().st_mode & 0o777, store.stat().st_mode & 0o777) == (0o700, 0o600)
    pcm = to_peak_s16le(read_audio(JOHN))
    pieces = [pcm[start : start + 64] for start in range(20_000, len(pcm), 20_000)]
    pieces = [b"john-the-removed", *(piece for piece in pieces if piece in store.read_bytes() and len(set(piece)) > 16)]
    assert len(pieces) > 5
    edged("speakers", "remove", "john-the-removed")
    assert [path.name for path in home.iterdir()] == ["speakers.sqlite"]
    assert not any(piece in store.read_bytes() for piece in pieces)


def test_enrolments_at_the_same_time_all_land(edged):
    processes = [edged.start("enroll", f"speaker {n}", JOHN) for n in range(4)]
    assert [process.wait() for process in processes] == [0] * 4
    assert len(edged.names()) == 4


def test_a_newer_or_corrupt_store_is_refused_and_left_alone(enrolled):
    store = enrolled.home / "speakers.sqlite"
    with contextlib.closing(sqlite3.connect(store)) as db:
        db.execute("PRAGMA user_version = 2")
    assert "upgrade edged" in enrolled.refuses("speakers", "list")
    store.write_bytes(junk := b"not a database" * 100)
    assert "cannot use the speaker store" in enrolled.refuses("enroll", "john", JOHN)
    assert store.read_bytes() == junk


def test_home_can_be_given_before_or_after_the_command(enrolled, tmp_path):
    enrolled.env["EDGED_HOME"] = str(tmp_path)
    assert "john" in enrolled("--home", enrolled.home, "speakers", "list").stdout
    assert "john" in enrolled("speakers", "list", "--home", enrolled.home).stdout


@pytest.mark.parametrize("models_in_use", ["enrolled", "with_campplus"])
def test_a_second_voice_is_flagged_and_left_out(request, models_in_use, conversation, tmp_path):
    edged = request.getfixturevalue(models_in_use)
    for name in ("john", "cori"):
        edged("speakers", "remove", name)
    both = np.concatenate([read_audio(JOHN), read_audio(ENROLMENT / "cori/synthetic.opus")[:100_000]])
    assert "two voices" in edged("enroll", "john", write_audio(tmp_path / "both.wav", both)).stderr
    assert final_names(edged.identify(CONVERSATION)) == [None, "john", "ljspeech", None, None, "john", "ljspeech"]
    assert edged("enroll", "cori", ENROLMENT / "cori/synthetic.opus").stderr == ""
