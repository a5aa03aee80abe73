"""DINOv2's small vision transformer: Oquab et al. (2024), DINOv2: Learning Robust Visual Features without
Supervision.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from passerby.boxes import Array
from passerby.nets.ops import Ops, Tensor, Weights, standardised

PATCH, WIDTH = 14, 384
_LAYERS, _HEADS, _EPSILON = 12, 6, 1e-6


def dino(ops: Ops, weights: Weights, pixels: Tensor) -> Sequence[Tensor]:
    """One RGB picture to its tokens, (1, 1 + patches, 384): that of the whole, then each patch's, row by row."""
    _, height, width, _ = pixels.shape

    def layer(name: str) -> tuple[Array, Array]:
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    def scaled(name: str, scale: str) -> tuple[Array, Array]:
        (matrix, bias), gain = layer(name), weights[f"{scale}.lambda1"]
        return matrix * gain[:, None], bias * gain

    places = weights["embeddings.position_embeddings"]
    grid = places[0, 1:].reshape(37, 37, WIDTH).transpose(2, 0, 1)
    grid = np.stack([cv2.resize(g, (width // PATCH, height // PATCH), interpolation=cv2.INTER_CUBIC) for g in grid], -1)
    x = ops.conv(standardised(ops, pixels), *layer("embeddings.patch_embeddings.projection"), stride=PATCH)
    x = ops.reshape(ops.to_pixels(x), (1, -1, WIDTH)) + ops.constant(grid.reshape(1, -1, WIDTH))
    x = ops.join_tokens(ops.constant(weights["embeddings.cls_token"] + places[:, :1]), x)
    for index in range(_LAYERS):
        name = f"encoder.layer.{index}"
        normal = ops.layer_norm(x, *layer(f"{name}.norm1"), _EPSILON)
        query, key, value = (
            ops.linear(normal, *layer(f"{name}.attention.attention.{part}")) for part in ("query", "key", "value")
        )
        attended = ops.attend(query, key, value, _HEADS)
        x = x + ops.linear(attended, *scaled(f"{name}.attention.output.dense", f"{name}.layer_scale1"))
        hidden = ops.linear(ops.layer_norm(x, *layer(f"{name}.norm2"), _EPSILON), *layer(f"{name}.mlp.fc1"))
        x = x + ops.linear(ops.gelu(hidden), *scaled(f"{name}.mlp.fc2", f"{name}.layer_scale2"))
    return [ops.layer_norm(x, *layer("layernorm"), _EPSILON)]
