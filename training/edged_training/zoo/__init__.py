"""The networks. `edged_training.candidates` says how each is trained on someone's corpus."""

from edged_training.options import Preset
from edged_training.zoo import elman, elman_rbfnn_cnn, gate, rbfnn_cnn
from edged_training.zoo.features import FEATURES

KINDS = {
    "elman": FEATURES[Preset.MFCC40_DELTAS].kind(elman.elman),
    "rbfnn-cnn": FEATURES[Preset.MFCC96].kind(rbfnn_cnn.rbfnn_cnn),
    "elman-rbfnn-cnn": elman_rbfnn_cnn.KIND,
}
GATE = gate.KIND
