"""The Elman network of Shakir et al. 2025: 64 tanh units on MFCCs and their deltas."""

import keras

from edged.frontend.settings import PRESETS
from edged_training.zoo.layers import Tensor
from edged_training.zoo.streaming import Kind, Streaming, embed


def _network(stream: Streaming) -> Tensor:
    x = keras.layers.BatchNormalization(momentum=0.95)(stream.feature("mfcc"))
    x = stream.recur(x, keras.layers.SimpleRNN, 64)
    return embed(keras.layers.Dropout(0.3)(stream.running_pool(x, decay=0.6)), 64)


KIND = Kind(PRESETS["mfcc40-deltas"], _network)
