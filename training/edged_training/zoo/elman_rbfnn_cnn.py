"""The bundled kind: Gaussian units on MFCCs and a causal CNN on log-mels, then an Elman layer and running pooling."""

import functools

import keras
from keras import ops

from edged.frontend.settings import FrontEnd
from edged_training.zoo.layers import BandDropout, GaussianUnits, Tensor, dense
from edged_training.zoo.streaming import Kind, Streaming, embed

FRONT_END = FrontEnd(
    filters=64,
    coefficients=25,
    low_hz=40,
    high_hz=7_600,
    window="hamming",
    lifter=0,
    energy_as_c0=False,
    energy_floor=1e-16,
    remove_dc=True,
)
_MEAN_DECAY = 0.9
_RANGE_NEPERS = 12.0
_WIDTH = 160


def two_views(stream: Streaming, log_mel: Tensor) -> Tensor:
    """[batch, frames, bands, 2]: the spectrum less its overall level, and less each band's own mean.

    The first keeps the long-term timbre, which helps on one microphone. The second survives a change of microphone.
    """
    power = ops.mean(ops.exp(log_mel), axis=-1, keepdims=True)
    levelled = stream.minus(log_mel, ops.log(stream.running_mean(power, _MEAN_DECAY)))
    levelled = (
        ops.relu(levelled + _RANGE_NEPERS) * (4 / _RANGE_NEPERS) - 2
    )  # floored, so digital silence is not special
    return ops.stack([levelled, stream.less_running_mean(levelled, _MEAN_DECAY)], axis=-1)


def _network(stream: Streaming, rbf: bool = True, elman: bool = True) -> Tensor:
    image = BandDropout(10)(two_views(stream, stream.feature("log_mel")))
    image = stream.convolve(image, 32, (4, 6), (2, 2))  # a frame every 20 ms from here on
    image = stream.convolve(image, 32, (3, 4), (1, 2))
    image = stream.convolve(image, 48, (3, 4), (1, 2))
    frames = image.shape[1]
    x = ops.reshape(image, (-1, frames, image.shape[2] * image.shape[3]))

    if rbf:
        mfcc = stream.feature("mfcc")[..., 1:]  # c0 is only the loudness
        units = GaussianUnits(64)(ops.mean(ops.reshape(mfcc, (-1, frames, 2, mfcc.shape[-1])), axis=2))
        x = ops.concatenate([x, keras.layers.BatchNormalization(momentum=0.95)(units)], axis=-1)

    x = dense(x, _WIDTH)
    for dilation in (1, 2, 3):
        x = x + stream.convolve_time(x, _WIDTH, dilation)
    if elman:
        x = ops.concatenate([x, stream.recur(x, keras.layers.SimpleRNN, 96)], axis=-1)
    x = dense(x, 384)
    attention = keras.layers.Dense(1, activation="sigmoid")(x)
    return embed(stream.running_pool(x, decay=0.6, weights=attention), 160)


KIND = Kind(FRONT_END, _network)
ABLATIONS = {
    "without-rbf": Kind(FRONT_END, functools.partial(_network, rbf=False)),
    "without-elman": Kind(FRONT_END, functools.partial(_network, elman=False)),
}
