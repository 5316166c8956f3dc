# Written by `python -m plait._keywords`.
# ruff: noqa: E501
# fmt: off
from collections.abc import Sequence
from typing import Literal, TypedDict

from plait._arrays import Path

class Build(TypedDict, total=False):
    layer: Literal["cp", "cp-t", "tucker"]
    input_units: int
    classes: int
    mixing: bool
    activation: Literal["none", "softmax", "sigmoid", "scaled-sigmoid", "softplus", "clamp", "exp"]
    init: Literal["normal", "uniform", "dirichlet", "bumps"]
    init_scale: float
    complex: bool
    categories: int
    input_init: Literal["normal", "uniform", "dirichlet", "bumps"]

class Checkpoint(TypedDict, total=False):
    checkpoint: Path | None
    checkpoint_every: float
    checkpoint_steps: int
    restart: bool

class Decode(TypedDict, total=False):
    size: int | Sequence[int] | None
    layer: int
    stride: int | Sequence[int] | None
    border: Literal["zero", "periodic", "mirror"] | None
    signal: bool | None
    scale: float | None

class Encode(TypedDict, total=False):
    tol: float
    working_set: bool | None
    momentum: float
    self_interaction: bool
    adaptive: bool
    adaptive_step: Sequence[float] | None
    initial_potential: float
    warm_start: bool
    batch: int
    pool: Literal["max", "mean"] | None
    pool_grid: int | Sequence[int] | None
    layer: int
    threshold: Literal["soft", "hard", "firm"] | None
    width: float | None
    signed: bool | None
    weight: float | None
    border: Literal["zero", "periodic", "mirror"] | None
    grey: bool | None
    standardize: bool | None
    signal: bool | None
    local_mean: int | None
    scale: float | None

class Entries(TypedDict, total=False):
    activation: Literal["none", "softmax", "sigmoid", "scaled-sigmoid", "softplus", "clamp", "exp"]
    init: Literal["normal", "uniform", "dirichlet", "bumps"]
    init_scale: float
    complex: bool

class Evaluate(TypedDict, total=False):
    batch: int
    fold: bool
    optimize: bool
    multiply: Literal["float", "tf32", "bf16"]

class Fill(TypedDict, total=False):
    batch: int
    fold: bool
    optimize: bool
    multiply: Literal["float", "tf32", "bf16"]
    output: int | None
    unseen: Literal["refuse", "missing"]

class Forecast(TypedDict, total=False):
    solver: Literal["fista", "lca", "ista", "petavision-ista"]
    steps: int
    tol: float
    tau: float | None
    working_set: bool | None
    momentum: float
    self_interaction: bool
    adaptive: bool
    adaptive_step: Sequence[float] | None
    initial_potential: float
    warm_start: bool
    batch: int
    every: int
    first: int
    grey: bool
    stride: int | Sequence[int] | None
    lam: float | None
    threshold: Literal["soft", "hard", "firm"] | None
    width: float | None
    signed: bool | None
    weight: float | None
    border: Literal["zero", "periodic", "mirror"] | None
    shrink: int | None

class Input(TypedDict, total=False):
    categories: int
    input_init: Literal["normal", "uniform", "dirichlet", "bumps"]

class Learn(TypedDict, total=False):
    threshold: Literal["soft", "hard", "firm"] | None
    width: float | None
    signed: bool | None
    weight: float | None
    border: Literal["zero", "periodic", "mirror"] | None
    grey: bool | None
    standardize: bool | None
    signal: bool | None
    local_mean: int | None
    scale: float | None
    updates: int
    batch: int
    crop: int | Sequence[int] | None
    full_batch: bool | None
    learning_rate: float
    rate_half_life: float
    learning_momentum: float
    weight_decay: float
    update_scale: Literal["activity", "count", "none"]
    renew_after: int
    lagged_residual: bool
    seed: int
    solver: Literal["fista", "lca", "ista", "petavision-ista"]
    steps: int
    tol: float
    tau: float | None
    working_set: bool | None
    momentum: float
    self_interaction: bool
    adaptive: bool
    adaptive_step: Sequence[float] | None
    initial_potential: float
    warm_start: bool
    checkpoint: Path | None
    checkpoint_every: float
    checkpoint_steps: int
    restart: bool

class Measure(TypedDict, total=False):
    batch: int
    fold: bool
    optimize: bool

class Score(TypedDict, total=False):
    batch: int
    fold: bool
    optimize: bool
    multiply: Literal["float", "tf32", "bf16"]
    unseen: Literal["refuse", "missing"]

class Text(TypedDict, total=False):
    delimiter: str | None
    decimal: Literal["point", "comma"] | None
    date_order: Literal["dmy", "mdy"] | None
    header: bool | None
    skip_lines: int
    first_feature: int | None

class Train(TypedDict, total=False):
    optimizer: Literal["adam", "sgd", "em"]
    loss: Literal["generative", "discriminative"]
    epochs: int
    steps: int | None
    batch: int
    learning_rate: float | None
    final_learning_rate: float | None
    momentum: float
    pseudocount: float
    validation: float
    patience: int
    shuffle: bool
    score: bool
    multiply: Literal["float", "tf32", "bf16"]
    seed: int
    split: Literal["auto", "rows", "model"]
    parts: int
    checkpoint: Path | None
    checkpoint_every: float
    checkpoint_steps: int
    restart: bool
    validation_rows: int

class TrainForecaster(TypedDict, total=False):
    atoms: int | None
    patch: int | Sequence[int] | None
    stride: int | Sequence[int] | None
    lam: float | None
    threshold: Literal["soft", "hard", "firm"] | None
    width: float | None
    signed: bool | None
    weight: float | None
    border: Literal["zero", "periodic", "mirror"] | None
    past: int | None
    future: int | None
    differences: bool | None
    offset: float | None
    scale: float | None
    shrink: int | None
    updates: int
    batch: int
    crop: int | Sequence[int] | None
    full_batch: bool | None
    learning_rate: float
    rate_half_life: float
    learning_momentum: float
    weight_decay: float
    update_scale: Literal["activity", "count", "none"]
    renew_after: int
    lagged_residual: bool
    seed: int
    solver: Literal["fista", "lca", "ista", "petavision-ista"]
    steps: int
    tol: float
    tau: float | None
    working_set: bool | None
    momentum: float
    self_interaction: bool
    adaptive: bool
    adaptive_step: Sequence[float] | None
    initial_potential: float
    warm_start: bool
    checkpoint: Path | None
    checkpoint_every: float
    checkpoint_steps: int
    restart: bool
    first: int
    grey: bool
    muggle_weight: float
    coupling: float | None
    contrast: float | None
    label_weight: float
    readout_rate: float

class Weights(TypedDict, total=False):
    activation: Literal["none", "softmax", "sigmoid", "scaled-sigmoid", "softplus", "clamp", "exp"]
    init: Literal["normal", "uniform", "dirichlet", "bumps"]
    init_scale: float
    complex: bool
