import keras
import numpy as np
import onnx
import pytest

from edged.errors import EdgedError
from edged.model.file import load_model, relative_error
from edged_export.convert import export
from edged_export.verify import keras_outputs, onnx_outputs, probe_signal, verify
from edged_training.corpus import load_clips, load_material, split_development
from edged_training.fit import fit
from edged_training.speaker_task import SpeakerTask
from edged_training.zoo import GATE, KINDS
from edged_training.zoo.layers import GaussianUnits
from support.training import HOURS

pytestmark = pytest.mark.xdist_group("trained")


@pytest.fixture(scope="module")
def material(tiny_corpora, tmp_path_factory):
    return load_material(tiny_corpora, tmp_path_factory.mktemp("cache"))


def speaker_task(material, task_type=SpeakerTask):
    return task_type(np.random.default_rng(0), material.training, material.noises, material.rooms)


@pytest.mark.parametrize("kind", KINDS)
def test_onnx_equals_keras_as_it_was_trained(kind, trained, material, conversation):
    """A step at a time in ONNX, against twenty at a time in Keras."""
    network = KINDS[kind].build(SpeakerTask.steps)
    network.set_weights(fit(KINDS[kind], speaker_task(material), HOURS, 0, trained(kind).checkpoint).get_weights())
    pcm = conversation[: 2 * 60 * 1_600].reshape(2, 60, 1_600)
    found = onnx_outputs(load_model(trained(kind).path, "stream"), pcm)
    assert relative_error(found, keras_outputs(network, KINDS[kind].front_end, pcm)) < 1e-3


@pytest.mark.parametrize("kind", KINDS)
def test_exports_are_loop_free_and_have_real_state(kind, trained):
    assert not {"Loop", "Scan", "If"} & {node.op_type for node in onnx.load(trained(kind).path).graph.node}
    model, pcm = load_model(trained(kind).path, "stream"), probe_signal(2, 4)
    pcm[1, 2:] = pcm[0, 2:]  # further back than the front end remembers
    outputs = onnx_outputs(model, pcm)
    assert relative_error(outputs[1, -1], outputs[0, -1]) > 0.01


def test_the_recipe_trains_a_gate(trained):
    assert load_model(trained("gate").path, "gate").width == 1


def test_verification_catches_an_export_that_differs():
    model = export(GATE.build(1), GATE.front_end, "gate", "gate", {})
    with pytest.raises(EdgedError, match="differs from its Keras network"):
        verify(model, GATE.build(1))


def test_an_interrupted_run_resumes_to_the_same_weights(material, tmp_path):
    class Interrupted(SpeakerTask):
        draws = 0

        def draw(self, rng):
            self.draws += 1
            if self.draws > 5:
                raise KeyboardInterrupt
            return super().draw(rng)

    kind = KINDS["elman"]
    whole = fit(kind, speaker_task(material), 0.4, 3, tmp_path / "whole.weights.h5")
    with pytest.raises(KeyboardInterrupt):
        fit(kind, speaker_task(material, Interrupted), 0.4, 3, tmp_path / "cut.weights.h5", checkpoint_updates=3)
    resumed_task = speaker_task(material, Interrupted)  # it would fail again if it had to start from the beginning
    resumed = fit(kind, resumed_task, 0.4, 3, tmp_path / "cut.weights.h5")
    for found, expected in zip(resumed.get_weights(), whole.get_weights(), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_gaussian_units_are_fitted_to_clusters():
    rng = np.random.default_rng(1)
    clusters = np.array([[0, 0], [10, 10]], np.float32)
    layer = GaussianUnits(2)
    layer.build((None, 2))
    layer.fit(np.repeat(clusters, 200, axis=0) + rng.normal(size=(400, 2)).astype(np.float32), rng)
    activations = np.sort(keras.ops.convert_to_numpy(layer(clusters)), axis=1)
    np.testing.assert_allclose(activations, [[0, 1], [0, 1]], atol=0.05)


def test_no_development_speaker_is_trained_on(tiny_corpora, tmp_path):
    training, development = split_development(load_clips(tiny_corpora / "train/manifest.csv", tmp_path))
    assert development
    assert not {clip.speaker for clip in training} & {clip.speaker for clip in development}
