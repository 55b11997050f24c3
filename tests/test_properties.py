"""The properties that carry the design, for the bundled model and for every kind as its recipe trains it."""

import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edged.audio import RATE_HZ
from edged.audio.decode import read_audio
from edged.demo import ENROLMENT
from edged.engine.core import Engine
from edged.model.bound import BoundRunner
from edged.model.models import load_models
from edged.model.provider import Runners, start_runners
from edged.settings import Provider
from edged.speakers.gallery import Gallery
from edged.speakers.voiceprint import compute_voiceprint
from support.audio import s16le, write_audio
from support.decisions import assert_same, chunkings, decided, feed, new_engine, run

SAMPLES = 12 * RATE_HZ


@pytest.fixture(scope="module", params=["bundled", "elman", "rbfnn-cnn", "elman-rbfnn-cnn"])
def model_path(request, trained):
    return None if request.param == "bundled" else trained(request.param).path


@pytest.fixture(scope="module")
def models(model_path):
    return load_models(model_path)


@pytest.fixture(scope="module")
def gallery(models):
    runners = start_runners(models, 16)
    voices = sorted(ENROLMENT.glob("*/*.opus"))
    return Gallery({path.parent.name: compute_voiceprint(runners, [read_audio(path)]).centres for path in voices})


@pytest.fixture(scope="module")
def audio(conversation):
    """Three turns, the last two with no pause between."""
    return conversation[13 * RATE_HZ :][:SAMPLES]


@pytest.fixture(scope="module")
def alone(models, gallery, audio):
    return run(new_engine(models, gallery), [audio])


@given(cuts=chunkings(SAMPLES))
def test_events_do_not_depend_on_how_audio_is_chunked(models, gallery, audio, alone, cuts):
    assert run(new_engine(models, gallery), np.split(audio, cuts)) == alone


@given(cut=st.integers(2 * RATE_HZ, SAMPLES))
def test_later_audio_never_changes_earlier_output(models, gallery, audio, alone, cut):
    engine = new_engine(models, gallery)
    early = feed(engine, engine.open(), audio[:cut])
    other_ending = run(new_engine(models, gallery), [np.concatenate([audio[:cut], audio[:cut]])])
    assert early
    assert early == alone[: len(early)] == other_ending[: len(early)]


def crowd(engine, audio, conversation, seed):
    """The decisions for `audio`, while other streams join, speak and leave around it."""
    rng = np.random.default_rng(seed)
    others = [engine.open() for _ in range(rng.integers(1, 5))]
    slot, decisions = engine.open(), []
    for chunk in np.array_split(audio, 40):
        if others and rng.random() < 0.2:
            decisions += decided(engine.close(others.pop(rng.integers(len(others)))))
        if engine.free_slots and rng.random() < 0.3:
            others.append(engine.open())
        for other in others:
            start = rng.integers(len(conversation) // 2)
            decisions += decided(
                engine.write(np.array([other]), conversation[None, start : start + rng.integers(9_000)])
            )
        decisions += feed(engine, slot, chunk)
    return [decision for decision in decisions + decided(engine.close(slot)) if decision.slot == slot]


@pytest.mark.parametrize("seed", range(3))
def test_batched_equals_alone(models, gallery, audio, alone, conversation, seed):
    assert_same(crowd(new_engine(models, gallery, 6), audio, conversation, seed), alone)


@given(samples=st.integers(0, 6 * RATE_HZ))
def test_reset_equals_fresh(models, gallery, audio, alone, conversation, samples):
    engine = new_engine(models, gallery)
    run(engine, [conversation[:samples]])
    assert run(engine, [audio]) == alone


def test_state_bound_on_the_device_reaches_the_same_decisions(models, gallery, audio, alone, conversation):
    """The CUDA provider's binding code, on the CPU."""
    runners = Runners(models, 6, Provider.CPU, BoundRunner(models.gate, 6, "cpu"), BoundRunner(models.stream, 6, "cpu"))
    engine = Engine(runners, gallery)
    assert_same(run(engine, [audio]), alone)
    assert_same(crowd(engine, audio, conversation, seed=0), alone)


@pytest.mark.gpu
def test_cuda_reaches_the_cpus_decisions(models, gallery, audio, alone, conversation):
    engine = Engine(start_runners(models, 6, Provider.CUDA), gallery)
    assert_same(run(engine, [audio]), alone)
    assert_same(crowd(engine, audio, conversation, seed=0), alone)


def test_the_daemons_replay_equals_identify(edged, demo_store, model_path, audio, tmp_path):
    shutil.copy(demo_store, edged.home)
    model = ["--model", model_path] if model_path else []
    (raw := tmp_path / "audio.raw").write_bytes(s16le(audio))
    wav = write_audio(tmp_path / "audio.wav", np.frombuffer(s16le(audio), "<i2") / 32_768)
    with raw.open("rb") as stdin:
        _, subscriber = edged.daemon("--source", "stdin", *model, stdin=stdin)
    subscriber.until(type="source", status="closed")
    assert_same(subscriber.identities("stdin"), edged.identify(wav, *model))
