"""The RBFNN-CNN of Nassif et al. 2022: Gaussian units on 96 MFCCs, linear output weights, then five convolutions."""

import keras

from edged.frontend.settings import PRESETS
from edged_training.zoo.layers import GaussianUnits, Tensor
from edged_training.zoo.streaming import Kind, Streaming, embed


def _network(stream: Streaming) -> Tensor:
    units = GaussianUnits(256)(stream.feature("mfcc")[..., 1:])  # c0 is only the loudness
    x = keras.layers.Dense(96, use_bias=False)(keras.layers.BatchNormalization(momentum=0.95)(units))
    for dilation in (1, 2, 3, 1, 1):
        x = stream.convolve_time(x, 96, dilation)
    return embed(keras.layers.Dropout(0.2)(stream.running_pool(x, decay=0.6)), 128)


KIND = Kind(PRESETS["mfcc96"], _network)
