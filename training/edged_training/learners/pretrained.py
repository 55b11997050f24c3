"""Candidates that start ahead, from the bundled model or an encoder."""

import dataclasses
from dataclasses import dataclass
from typing import ClassVar

import keras
import numpy as np

from edged.arrays import Floats, Indices
from edged.model.file import Model, Role
from edged.model.models import BUNDLED_NAME, load_models
from edged.model.provider import start_runners
from edged.speakers.gallery import unit
from edged.speakers.voiceprint import BATCH, embed_pieces, place_centres
from edged_export import stages, window
from edged_training.learners.classical import Classify
from edged_training.learners.descent import Classifier, Schedule, descend
from edged_training.learners.lesson import Learnt, Lesson
from edged_training.learners.neural import epoch, export_stream, stream_crops
from edged_training.zoo import KINDS

_PIECES = 40  # for each speaker, at an effort of 1
_MIN_PIECES = 10
_MAX_HEAD_ROWS = 6_000
_EMBEDDING_WEIGHT = 1.0


@dataclass(frozen=True)
class Enrolment:
    """No training: centres placed on the recordings as `edged enroll` places them."""

    role: Role

    def learn(self, lesson: Lesson) -> Learnt:
        rows = _pieces(lesson, copies=False)
        if self.role == "window":
            return Learnt(lesson.encoder(), _placed(lesson, rows, _by_encoder(lesson, rows)))
        bundled = load_models().stream
        return Learnt(bundled, _placed(lesson, rows, _by_stream(lesson, bundled, rows)))


@dataclass(frozen=True)
class Head:
    """A classifier on an encoder's embedding. The embedding stays in the output, since it is what knows strangers."""

    classify: Classify
    role: ClassVar[Role] = "window"

    def learn(self, lesson: Lesson) -> Learnt:
        rows, encoder = _pieces(lesson, copies=True), lesson.encoder()
        embeddings = _by_encoder(lesson, rows)
        head = stages.beside_input(self.classify(embeddings, lesson.labels(rows)), _EMBEDDING_WEIGHT)
        parts = [window.encoder(encoder), stages.UNIT, head]
        model = window.export_window(parts, encoder.metadata.front_end, lesson.kind)
        return Learnt(model, _placed(lesson, rows, unit(head.apply(embeddings))))


@dataclass(frozen=True)
class FineTuned:
    """The bundled network, drawn towards where it already puts each speaker, so that it forgets little else."""

    schedule: Schedule
    steps: int = 10
    role: ClassVar[Role] = "stream"

    def learn(self, lesson: Lesson) -> Learnt:
        from edged_training.bundled.weights import load_into

        kind, rows = KINDS[BUNDLED_NAME], _pieces(lesson, copies=False)
        load_into(network := kind.build(self.steps))
        for layer in network.layers:
            if isinstance(layer, keras.layers.BatchNormalization):
                layer.trainable = False  # which also keeps the statistics of the many voices that it has heard
        means = np.stack([own[0] for own in _placed(lesson, rows, _by_stream(lesson, load_models().stream, rows))])
        classifier = Classifier(network, len(means), self.schedule.batch, fixed=means)
        train, validation = stream_crops(lesson, kind, network, self.steps)
        curve = descend(classifier, self.schedule, lesson, train, validation, epoch(lesson, self.steps))
        model = export_stream(kind, network, lesson.kind)
        return Learnt(model, _placed(lesson, rows, _by_stream(lesson, model, rows)), curve)


def _pieces(lesson: Lesson, copies: bool) -> Indices:
    speakers = len(lesson.speakers)
    count = min(max(round(_PIECES * lesson.options.effort), _MIN_PIECES), max(_MAX_HEAD_ROWS // speakers, 2)) * speakers
    return lesson.sample(lesson.train, count, count // 2 if copies else 0)


def _by_encoder(lesson: Lesson, rows: Indices) -> Floats:
    session = lesson.encoder().session
    return unit(
        lesson.data.computed("encoder", rows, lambda pcm: session.run(None, {"pcm": pcm[None]})[0][0], lesson.progress)
    )


def _by_stream(lesson: Lesson, stream: Model, rows: Indices) -> Floats:
    runners = start_runners(dataclasses.replace(load_models(), stream=stream), BATCH)
    batches = np.split(rows, range(4 * BATCH, len(rows), 4 * BATCH))
    return np.concatenate(
        [embed_pieces(runners, [lesson.data.audio(row) for row in batch]).stream for batch in batches]
    )


def _placed(lesson: Lesson, rows: Indices, embeddings: Floats) -> list[Floats]:
    labels = lesson.labels(rows)
    return [place_centres(embeddings[labels == label]) for label in range(len(lesson.speakers))]
