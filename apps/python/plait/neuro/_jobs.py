from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from plait._arrays import ArrayLike, is_double, needed_dtype, path_or_array
from plait._ranks import Comm, failing_together, gathered, handle_of, require_same
from plait.neuro._models import Dicts, Network

Result = TypeVar("Result")


def run_job(
    job: Callable[[Any, Dicts, dict[str, Any], bool, int | None], Result],
    data: ArrayLike,
    model: Network,
    options: dict[str, Any],
    dtype: DTypeLike | None,
    comm: Comm,
) -> Result:
    """Without a `dtype` it is float32, unless the data and any dictionary are float64, or
    float32 is too coarse for the data."""
    with failing_together(comm):
        source = path_or_array(data)
        if dtype is None:
            types = [x.dtype for x in (source, model.dictionary) if isinstance(x, np.ndarray)]
            dtype = (
                np.float64
                if types and all(t == np.float64 for t in types)
                else needed_dtype(source)
            )
        dicts = model._as_dicts(dtype)
        for name in ("mask", "start", "lambdas"):
            if options.get(name) is not None:
                options[name] = path_or_array(options[name])
    require_same(comm, "their data", source)
    for name in sorted(set().union(*gathered(comm, set(options))) - {"labels"}):
        require_same(comm, name, options.get(name))
    return job(source, dicts, options, is_double(dtype), handle_of(comm))
