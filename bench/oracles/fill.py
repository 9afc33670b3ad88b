"""The rule that gives the weights and inputs of the goldens, so that none has to be stored."""

import math

import numpy as np
from numpy.typing import NDArray


def uniform(name: str, count: int) -> NDArray[np.float64]:
    """`count` values in [0, 1): FNV-1a of the name, plus the index, through MurmurHash3's finaliser."""
    seed = 0x811C9DC5
    for byte in name.encode():
        seed = (seed ^ byte) * 0x01000193 & 0xFFFFFFFF
    x = np.arange(count, dtype=np.uint32) + np.uint32(seed)
    x = (x ^ x >> 16) * np.uint32(0x85EBCA6B)
    x = (x ^ x >> 13) * np.uint32(0xC2B2AE35)
    return ((x ^ x >> 16) >> 8) / 2.0**24


def weight(name: str, shape: tuple[int, ...]) -> NDArray[np.float32]:
    """The tensor `name` of a checkpoint, in that checkpoint's own layout, row-major."""
    count = math.prod(shape)
    u = uniform(name, count)
    if len(shape) > 1:
        values = (2 * u - 1) * math.sqrt(4.5 * shape[0] / count)
    elif name.endswith(("weight", "running_var", "_variance")):
        values = 0.5 + u
    else:
        values = 0.2 * u - 0.1
    return values.astype(np.float32).reshape(shape)


def signal(name: str, shape: tuple[int, ...]) -> NDArray[np.float32]:
    """An input in [-1, 1), row-major."""
    return (2 * uniform(name, math.prod(shape)) - 1).astype(np.float32).reshape(shape)
