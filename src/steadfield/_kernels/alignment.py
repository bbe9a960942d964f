"""Matrices laid out for vector instructions, which take twice as long across cache lines."""

from typing import Any

import numpy as np

_LINE_BYTES = 64


def aligned_zeros(rows: int, columns: int, dtype: Any = np.float64) -> np.ndarray:
    """Zeros whose rows each start a cache line, and so may have a few columns more than asked."""
    line = _LINE_BYTES // np.dtype(dtype).itemsize
    columns += -columns % line
    memory = np.zeros(rows * columns + line, dtype)
    first = -memory.ctypes.data % _LINE_BYTES // memory.itemsize
    return memory[first : first + rows * columns].reshape(rows, columns)
