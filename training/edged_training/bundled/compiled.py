"""One compiled graph for a Keras layer on PyTorch, the quickest of the back ends on a CPU.

Keras's own `jit_compile` leaves PyTorch many small graphs. Tracing the layer first leaves one, whose element-wise
work is then fused.
"""

from collections.abc import Callable
from typing import Any

import keras
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from edged_training.zoo.layers import Tensor


def compiled(layer: keras.Layer, example: Any, bfloat16: bool) -> Callable[[Any], Tensor]:
    """Calls `layer` as in training, on inputs shaped like `example`. Gradients reach its variables as usual."""
    torch.set_float32_matmul_precision("medium" if bfloat16 else "highest")
    trained, others = layer.trainable_variables, layer.non_trainable_variables

    def values(variables: list[keras.Variable]) -> list[Tensor]:
        return [variable.value for variable in variables]

    with torch.no_grad():
        graph = make_fx(lambda *arguments: layer.stateless_call(*arguments, training=True))(
            *([value.detach() for value in values(variables)] for variables in (trained, others)), example
        )
    run = torch.compile(graph, dynamic=False, fullgraph=True)

    def call(inputs: Any) -> Tensor:
        output, updated = run(values(trained), [value.clone() for value in values(others)], inputs)
        for variable, value in zip(others, updated, strict=True):
            variable.assign(value.detach())
        return output

    return call
