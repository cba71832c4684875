"""The codec of NumPy's .npy files of numbers or booleans. A document is the array as nested lists."""

import io
from contextlib import suppress
from typing import Any

import numpy as np

from gradeproof.documents.codecs.scalars import unwrapped, wrapped

MOST_VALUES = 1_000_000


def _array(data: bytes) -> Any:
    array = np.load(io.BytesIO(data), allow_pickle=False)
    # An empty array can have a shape that no list would fit in memory.
    if array.dtype.kind not in "biuf" or not array.size:
        raise ValueError("it holds no numbers")
    return array


def is_too_large(data: bytes) -> bool:
    with suppress(ValueError, EOFError, MemoryError):
        return bool(_array(data).size > MOST_VALUES)
    return False


def parse(data: bytes) -> Any:
    if is_too_large(data):
        raise ValueError("it holds too much")
    return wrapped(_array(data).tolist())


def serialize(document: Any, was: bytes) -> bytes:
    file, values = io.BytesIO(), np.array(unwrapped(document))
    np.save(file, values.astype(_array(was).dtype, casting="same_kind" if values.dtype.kind != "i" else "unsafe"))
    return file.getvalue()
