"""Teaches a network to tell speakers apart: the batches, and the loss."""

from collections import defaultdict
from collections.abc import Sequence

import keras
import numpy as np
from keras import ops
from scipy import fft

from edged.arrays import Floats
from edged.audio import STEP_SAMPLES
from edged_training.augment import Scenes, loop_crop, pick, stressed_crop
from edged_training.corpus import Clip, by_speaker
from edged_training.zoo.layers import Tensor

# A voice played at another speed is another speaker, which multiplies a small corpus's speakers by five.
_SPEEDS = (0.84, 0.92, 1.0, 1.08, 1.17)
_SPEED_SHARES = (0.13, 0.2, 0.34, 0.2, 0.13)
_STRESSED_SHARE = 0.2
_BABBLE_SHARE = 0.08
_SCALE, _MARGIN = 30.0, 0.2
_SHORT_WEIGHT = 0.3


class SpeakerTask(keras.Layer):
    """An additive-margin softmax on what the turn tracker uses: the sum of a turn's steps, and of a few of them."""

    steps = 20
    batch = 96

    def __init__(
        self, rng: np.random.Generator, clips: Sequence[Clip], noises: Sequence[Floats], rooms: Sequence[Floats]
    ) -> None:
        super().__init__(dtype="float32")
        self._voices = _Voices(clips)
        self._scenes = Scenes(rng, self.steps * STEP_SAMPLES, noises, rooms)

    def build(self, output_shape: tuple[int, ...]) -> None:
        shape = (len(self._voices.shares) * len(_SPEEDS), output_shape[-1])
        self.classes = self.add_weight(shape, keras.initializers.RandomNormal(stddev=0.05), name="classes")

    def draw(self, rng: np.random.Generator) -> tuple[Floats, dict[str, np.ndarray]]:
        """A batch of PCM, and its targets."""
        samples = self.steps * STEP_SAMPLES
        speakers = rng.choice(len(self._voices.shares), self.batch, p=self._voices.shares)
        speeds = rng.choice(len(_SPEEDS), self.batch, p=_SPEED_SHARES)
        pcm = np.empty((self.batch, samples), np.float32)
        for row, (speaker, speed) in enumerate(zip(speakers, speeds, strict=True)):
            crop = stressed_crop if rng.random() < _STRESSED_SHARE else loop_crop
            speech = crop(rng, self._voices.tape(rng, speaker), fft.next_fast_len(int(samples * _SPEEDS[speed])))
            babble = self._voices.babble(rng, samples) if rng.random() < _BABBLE_SHARE else None
            pcm[row] = self._scenes.render(rng, speech, babble)
        lengths = rng.integers(5, 11, (self.batch, 1))
        offsets = np.arange(self.steps) - rng.integers(0, self.steps - lengths + 1)
        short = ((offsets >= 0) & (offsets < lengths)).astype(np.float32)
        return pcm, {"classes": (speakers * len(_SPEEDS) + speeds).astype(np.int32), "short": short}

    def call(self, output: Tensor, targets: dict[str, Tensor], progress: Tensor) -> Tensor:
        classes = ops.normalize(self.classes)
        truth = ops.one_hot(targets["classes"], classes.shape[0])
        margin = _MARGIN * ops.minimum(4 * progress, 1.0)

        def loss(embeddings: Tensor, margin: Tensor) -> Tensor:
            cosines = ops.matmul(ops.normalize(embeddings), ops.transpose(classes))
            logits = _SCALE * (cosines - margin * truth)
            return ops.mean(ops.sparse_categorical_crossentropy(targets["classes"], logits, from_logits=True))

        short = ops.sum(output * ops.expand_dims(targets["short"], -1), axis=1)
        return loss(ops.sum(output, axis=1), margin) + _SHORT_WEIGHT * loss(short, margin / 2)


class _Voices:
    """Each speaker's sessions, with a session's clips joined into one tape so that short ones fill a crop."""

    def __init__(self, clips: Sequence[Clip]) -> None:
        self._tapes: list[list[np.ndarray]] = []
        for own in by_speaker(clips).values():
            sessions = defaultdict(list)
            for clip in own:
                sessions[clip.session, clip.condition].append(clip.samples)
            self._tapes.append([np.concatenate(parts) for parts in sessions.values()])
        # Between equal shares for every speaker and for every second.
        shares = np.array([sum(map(len, tapes)) for tapes in self._tapes]) ** 0.7
        self.shares = shares / shares.sum()

    def tape(self, rng: np.random.Generator, speaker: int) -> np.ndarray:
        return pick(rng, self._tapes[speaker])

    def babble(self, rng: np.random.Generator, samples: int) -> Floats:
        talkers = rng.integers(len(self._tapes), size=rng.integers(2, 7))
        return np.asarray(sum(loop_crop(rng, self.tape(rng, talker), samples) for talker in talkers), np.float32)
