"""The kinds of model that can be trained, one to a file."""

from edged_training.zoo import elman, elman_rbfnn_cnn, gate, rbfnn_cnn

KINDS = {"elman": elman.KIND, "rbfnn-cnn": rbfnn_cnn.KIND, "elman-rbfnn-cnn": elman_rbfnn_cnn.KIND}
GATE = gate.KIND
