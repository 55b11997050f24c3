"""The CNN and CNN-BiLSTM of Nassif et al. 2022, which read the frames as an image."""

from keras import layers, ops

from edged_training.zoo.layers import Tensor, activate, dense
from edged_training.zoo.recurrent import both_ways
from edged_training.zoo.streaming import embed


def _blocks(frames: Tensor, count: int) -> Tensor:
    """[batch, frames, width] -> [batch, fewer frames, features]"""
    image = ops.expand_dims(layers.BatchNormalization()(frames), -1)
    for _ in range(count):
        image = layers.Conv2D(64, 3, padding="same", use_bias=False)(image)
        # Pooling commutes with the ReLU, and leaves a quarter as much to normalise and rectify.
        image = layers.SpatialDropout2D(0.2)(activate(layers.MaxPooling2D(padding="same")(image)))
    return layers.Reshape((image.shape[1], -1))(image)


def cnn(frames: Tensor) -> Tensor:
    return embed(dense(ops.mean(_blocks(frames, 5), axis=1), 128), 64)


def cnn_bilstm(frames: Tensor) -> Tensor:
    return embed(dense(ops.mean(both_ways(_blocks(frames, 4), layers.LSTM, 64, depth=1), axis=1), 128), 64)
