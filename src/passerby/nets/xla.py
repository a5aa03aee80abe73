"""Run a network in JAX: to train it, or on a GPU. JAX is slow to import, so this module is imported on demand."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp

from passerby.nets.ops import Tensor, padding


@dataclass(frozen=True)
class JaxOps:
    """`Ops` on JAX arrays of one float type, with channels last."""

    dtype: Any = jnp.float32

    def constant(self, values: Any) -> Tensor:
        return jnp.asarray(values, self.dtype)

    def from_pixels(self, pixels: Tensor) -> Tensor:
        return pixels.astype(self.dtype)

    def to_pixels(self, x: Tensor) -> Tensor:
        return x

    def conv(self, x: Tensor, kernel: Any, bias: Any, stride: int = 1, dilation: int = 1) -> Tensor:
        size = kernel.shape[-1]
        if size == stride:
            # Patches do not overlap, and XLA differentiates a matrix product far faster than a strided convolution.
            batch, height, width, _ = x.shape
            x = x.reshape(batch, height // size, size, width // size, -1).swapaxes(2, 3)
            return self.linear(x.reshape(*x.shape[:3], -1), kernel.transpose(0, 2, 3, 1).reshape(len(kernel), -1), bias)
        x = jax.lax.conv_general_dilated(
            x,
            self.constant(kernel).transpose(2, 3, 1, 0),
            (stride, stride),
            [(padding(size, dilation),) * 2] * 2,
            rhs_dilation=(dilation, dilation),
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
        )
        return x + self.constant(bias)

    def max_pool(self, x: Tensor) -> Tensor:
        sides = ((0, 0), (1, 1), (1, 1), (0, 0))
        return jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 3, 3, 1), (1, 2, 2, 1), sides)

    def upsample(self, x: Tensor) -> Tensor:
        return x.repeat(2, axis=1).repeat(2, axis=2)

    def relu(self, x: Tensor) -> Tensor:
        return jax.nn.relu(x)

    def gelu(self, x: Tensor) -> Tensor:
        return jax.nn.gelu(x, approximate=False)

    def join_tokens(self, first: Tensor, second: Tensor) -> Tensor:
        return jnp.concatenate([first, second], axis=1)

    def linear(self, x: Tensor, matrix: Any, bias: Any) -> Tensor:
        return x @ self.constant(matrix).T + self.constant(bias)

    def layer_norm(self, x: Tensor, gain: Any, bias: Any, epsilon: float = 1e-5) -> Tensor:
        return (jax.nn.standardize(x.astype(jnp.float32), epsilon=epsilon) * gain + bias).astype(self.dtype)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, heads: int) -> Tensor:
        query, key, value = (x.reshape(*x.shape[:2], heads, -1) for x in (query, key, value))
        return jax.nn.dot_product_attention(query, key, value).reshape(*query.shape[:2], -1)

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        return x.reshape(shape)
