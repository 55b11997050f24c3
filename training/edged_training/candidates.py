"""Every kind that `edged train` ranks. A new one is a network in `zoo/` and a line here."""

from dataclasses import replace

from edged_training.learners import classical
from edged_training.learners.classical import Classical
from edged_training.learners.descent import Schedule
from edged_training.learners.lesson import Learner
from edged_training.learners.neural import Patched, Pooled, Streamed
from edged_training.learners.pretrained import Enrolment, FineTuned, Head
from edged_training.options import Preset
from edged_training.zoo import convolutional, elman, elman_rbfnn_cnn, rbfnn_cnn, recurrent

_B = Preset.MFCC40_DELTAS

FROM_SCRATCH: dict[str, Learner] = {
    # Nassif et al. 2022
    "svm": Classical(classical.svm),
    "mlp": Pooled((100,), 0.0, Schedule(1_500, 0.001, batch=200, annealed=False)),
    "knn": Classical(classical.knn),
    "cnn": Patched(convolutional.cnn, Schedule(500, 0.01, batch=32)),
    "lstm": Streamed(recurrent.lstm, Schedule(400, 0.008)),
    "bilstm": Patched(recurrent.bilstm, Schedule(400, 0.008)),
    "cnn-bilstm": Patched(convolutional.cnn_bilstm, Schedule(500, 0.01, batch=32)),
    "gru": Streamed(recurrent.gru, Schedule(400, 0.008)),
    "bigru": Patched(recurrent.bigru, Schedule(400, 0.008)),
    "attention-bilstm": Patched(recurrent.attention_bilstm, Schedule(400, 0.008)),
    "rbfnn-cnn": Streamed(rbfnn_cnn.rbfnn_cnn, Schedule(1_500)),
    # Shakir et al. 2025
    "ffnn": Pooled((128,), 0.3, Schedule(1_500, 0.001, batch=64, annealed=False), _B),
    "fcbp": Pooled((64, 32), 0.2, Schedule(1_500, 0.001, batch=32, annealed=False), _B),
    "elman": Streamed(elman.elman, Schedule(2_000, 0.0005, batch=16, annealed=False), _B, steps=5),
    # Ours
    "elman-rbfnn-cnn": Streamed(replace(elman_rbfnn_cnn.KIND, turn_width=0), Schedule(400, batch=32), steps=6),
}

FROM_BUNDLED: dict[str, Learner] = {
    "enrolment": Enrolment("stream"),
    "fine-tuned": FineTuned(Schedule(200, 0.0005, batch=32)),
}

FROM_ENCODER: dict[str, Learner] = {
    "encoder-enrolment": Enrolment("window"),
    "encoder-svm": Head(classical.svm),
    "encoder-rbf": Head(classical.rbf),
}

CANDIDATES = FROM_SCRATCH | FROM_BUNDLED | FROM_ENCODER
