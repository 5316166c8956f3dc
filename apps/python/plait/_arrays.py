"""The user's arrays as the compiled part takes them, copied only where that cannot be helped."""

from __future__ import annotations

import os
import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from plait import _core

Array: TypeAlias = NDArray[Any]
# Anything that NumPy converts, an array with DLPack, a SciPy sparse matrix or a pandas frame.
ArrayLike: TypeAlias = Any
Path: TypeAlias = str | os.PathLike[str]

DLPACK_HOST_DEVICES = (1, 3)
DLPACK_CUDA = 2


def is_on_device(x: ArrayLike) -> bool:
    return hasattr(x, "__dlpack_device__") and x.__dlpack_device__()[0] not in DLPACK_HOST_DEVICES


def is_usable(x: ArrayLike) -> bool:
    """Whether an array with DLPack is on the host or on the GPU that Plait runs on."""
    own = _core.cuda_queue()
    return not is_on_device(x) or bool(
        own and tuple(x.__dlpack_device__()) == (DLPACK_CUDA, own[0])
    )


def from_dlpack(x: ArrayLike) -> ArrayLike:
    """Another library's array as NumPy's, unless it is on a device where Plait can use it."""
    if isinstance(x, np.ndarray) or not hasattr(x, "__dlpack__"):
        return x
    if getattr(x, "requires_grad", False):
        x = x.detach()
    if str(getattr(x, "dtype", "")) == "torch.bfloat16":
        x = x.float()
    if not is_on_device(x):
        return np.from_dlpack(x)
    return x if is_usable(x) else np.from_dlpack(x, device="cpu")


class Handed:
    """An array that its library hands over only once Plait's stream can safely read it."""

    def __init__(self, array: ArrayLike) -> None:
        self.array, self.shape, self.ndim = array, array.shape, len(array.shape)
        self.__dlpack_device__ = array.__dlpack_device__

    def reshape(self, *shape: int) -> Handed:
        return Handed(self.array.reshape(*shape))

    def __dlpack__(self, **options: Any) -> Any:
        own = _core.cuda_queue() if is_on_device(self.array) else None
        return self.array.__dlpack__(**options | {"stream": own and own[1]})


def on_host(x: ArrayLike) -> Array:
    """A dense NumPy array of real numbers."""
    x = from_dlpack(x)
    if is_on_device(x):
        x = np.from_dlpack(x, device="cpu")
    if isinstance(x, np.ma.MaskedArray):
        x = np.ma.filled(x.astype(precision_of(x)), np.nan)
    array = np.asarray(x.toarray() if hasattr(x, "toarray") else x)
    if array.dtype.kind == "c":
        raise _core.Error("Complex data not supported")
    return array if array.dtype.kind in "biuf" else array.astype(np.float64)


def precision_of(x: ArrayLike) -> np.dtype[Any]:
    """float32 if that holds every value of the array's type, else float64."""
    dtype = np.dtype(str(x.dtype).removeprefix("torch."))
    return np.dtype(np.float32 if np.can_cast(dtype, np.float32) else np.float64)


def is_double(dtype: DTypeLike) -> bool:
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise _core.Error(f"dtype is {np.dtype(dtype)}; expected float32 or float64")
    return bool(np.dtype(dtype) == np.float64)


def asks_double(dtype: DTypeLike | None) -> bool | None:
    """None leaves the choice to the model or the data."""
    return None if dtype is None else is_double(dtype)


def needed_dtype(*data: ArrayLike | Path) -> np.dtype[Any]:
    """float32, unless that is too coarse for some of these arrays or files."""
    sources = (path_or_array(x) for x in data if x is not None and not is_on_device(x))
    wide = any(
        source is not None and np.size(source) and _core.needs_double(source) for source in sources
    )
    return np.dtype(np.float64 if wide else np.float32)


def without_mask(values: ArrayLike, operand: str) -> ArrayLike:
    """For labels and weights, which cannot be missing."""
    if np.ma.is_masked(values):
        raise _core.Error(f"{operand} has masked entries; expected a value for every row")
    return values.data if np.ma.isMaskedArray(values) else values


def dtype_of(model: _core.MlModel | _core.CircuitModel) -> np.dtype[Any]:
    return np.dtype(np.float64 if model.is_double else np.float32)


def reals(x: ArrayLike, dtype: DTypeLike) -> ArrayLike:
    """An array of this type that a Kokkos View can describe."""
    x = from_dlpack(x)
    if is_on_device(x):
        if str(x.dtype).startswith("torch."):
            return Handed(x.to(getattr(sys.modules["torch"], np.dtype(dtype).name)))
        return Handed(x if x.dtype == dtype else x.astype(dtype))
    array = on_host(x).astype(dtype, copy=False)
    viewable = array.flags.aligned and all(step > 0 for step in array.strides)
    return array if viewable else array.copy()


def path_or_array(x: ArrayLike | Path | None) -> str | Array | None:
    """For a job that reads files. An array of a common type is read in place."""
    if x is None:
        return None
    if isinstance(x, str | os.PathLike):
        return os.fspath(x)
    array = on_host(x)
    kept = array.dtype in (np.float32, np.float64, np.uint8, np.int32, np.int64)
    return np.require(array, None if kept else precision_of(array), ["C", "A"])


def to_labels(values: Array) -> _core.Labels:
    """Numbers stay numbers. Anything else becomes text."""
    labels = _core.Labels()
    if values.dtype.kind == "O":
        values = np.array(values.tolist())
    if values.dtype.kind in "iu" and np.any(np.abs(values) > 2**53):
        raise _core.Error("a label is above 2^53, where model files round; give the labels as text")
    if values.dtype.kind in "biuf":
        labels.values = values.astype(np.float64).tolist()
    else:
        names, positions = np.unique(values.astype(str), return_inverse=True)
        labels.names, labels.values = names.tolist(), positions.astype(np.float64).tolist()
    return labels


def from_labels(labels: _core.Labels) -> Array:
    values = np.array(labels.values)
    if names := labels.names:
        return np.array(names)[values.astype(np.int64)]
    whole = np.all(values == np.trunc(values)) and np.all(np.abs(values) < 2.0**63)
    return values.astype(np.int64) if whole else values


def seed_of(random_state: Any) -> int:
    """A number is the seed itself, as the command's --seed is. None draws from NumPy's global
    state, as in scikit-learn."""
    if random_state is None:
        return int(np.random.randint(2**31))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    if isinstance(random_state, int | np.integer) and random_state >= 0:
        return int(random_state)
    raise _core.Error(f"the seed is {random_state!r}; expected an int from 0, a generator or None")
