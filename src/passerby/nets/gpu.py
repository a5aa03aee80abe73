"""Run a network on an NVIDIA GPU, in JAX. JAX is imported only where the `gpu` extra is installed."""

import os
from collections.abc import Iterable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from passerby.boxes import Array
from passerby.nets.ops import Network, Weights


@cache
def has_gpu() -> bool:
    """Whether JAX can use one. This also sets JAX up, and the teacher asks before the student is trained."""
    if not any(find_spec(f"jax_cuda{version}_plugin") for version in (12, 13)):
        return False
    # Otherwise each process would take three quarters of the card's memory.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax

    if jax.default_backend() != "gpu":
        return False
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:  # Compiling takes longer than most jobs then run.
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "passerby", "xla")
        jax.config.update("jax_compilation_cache_dir", str(folder))  # type: ignore[no-untyped-call]
    return True


class GpuNetwork:
    """A network in float16, compiled for each shape of uint8 pictures that it meets."""

    def __init__(self, network: Network, weights: Weights) -> None:
        import jax

        from passerby.nets.xla import JaxOps

        def forward(weights: Any, pixels: Any) -> list[Any]:
            return [output.astype(np.float32) for output in network(JaxOps(np.float16), weights, pixels)]

        self._weights = jax.device_put({name: values.astype(np.float16) for name, values in weights.items()})
        self._forward, self._fetch = jax.jit(forward), jax.device_get

    def each(self, batches: Iterable[Array]) -> Iterable[list[Array]]:
        """The outputs for each batch. All are queued before any is awaited, so that the card never idles."""
        return self._fetch([self._forward(self._weights, pixels) for pixels in batches])
