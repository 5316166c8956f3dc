from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import DTypeLike
from scipy.special import logsumexp, softmax

from plait import _core
from plait._arrays import (
    Array,
    ArrayLike,
    Path,
    asks_double,
    dtype_of,
    from_labels,
    is_on_device,
    needed_dtype,
    on_host,
    path_or_array,
    precision_of,
    reals,
    seed_of,
    to_labels,
    without_mask,
)
from plait._files import as_file, file_bytes
from plait._keywords import taking
from plait._picture import Picture
from plait._ranks import (
    Comm,
    failing_together,
    gathered,
    handle_of,
    require_same,
    require_same_columns,
)
from plait.circuits._structure import Structured
from plait.circuits._tables import filled_frame, frame_of, is_frame, names_of, rows_of

if TYPE_CHECKING:
    from plait import _keyword_types as types

Variable = int | str


@dataclass(frozen=True)
class TrainResult:
    """What `Circuit.train` did. Losses are means per row, in nats."""

    losses: Array
    """By epoch, taken as it went."""
    validation_losses: Array
    """By epoch; NaN without validation rows."""
    steps: int
    log_likelihood: float
    """The mean over the training rows, with the final parameters."""
    seconds: float


class Circuit(Structured):
    """A circuit with its parameters. Get one from `build`, `Builder`, `load` or an operator.

    Data X are [rows, variables], pictures of the circuit's image shape with their channels first or
    last, or a pandas frame, whose columns are matched by name. NaN is a missing value, which is
    summed or integrated out. Rows that are filled in keep every cell that was given, and a frame
    its dtypes and further columns.
    """

    def __init__(self, model: _core.CircuitModel, *, keeps_dtype: bool = False) -> None:
        self._model = model
        self._keeps_dtype = keeps_dtype

    def __repr__(self) -> str:
        return (
            f"<Circuit of {self.variables} variables, {self._model.structure.layers} layers, "
            f"{self.parameter_count} parameters and {self.outputs} output units>"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return unpickle_circuit, (file_bytes(self._model), self.dtype.name)

    def save(self, path: Path) -> None:
        """Writes the model for `plait.load`, the command and C++: HDF5, or JSON by that
        extension."""
        self._model.save(os.fspath(path))

    @property
    def variables(self) -> int:
        """The number of columns of the data."""
        return self._model.structure.variables

    @property
    def outputs(self) -> int:
        """The number of output units, which is that of the classes."""
        return self._model.structure.output_units

    @property
    def image_shape(self) -> tuple[int, int, int] | None:
        """(channels, height, width), if the variables are pixels."""
        image = self._model.structure.image
        return None if image is None else (image.channels, image.height, image.width)

    @property
    def classes(self) -> Array:
        """The label of each output unit."""
        labels = from_labels(self._model.classes)
        return labels if labels.size else np.arange(self.outputs)

    @property
    def class_shares(self) -> Array:
        """p(class): each output unit's share of the labelled rows that `train` has seen, or else an
        even share."""
        return self._model.class_shares()

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type that it computes in. Unless you chose it, training on data for which float32 is
        too coarse makes it float64."""
        return dtype_of(self._model)

    @property
    def parameter_count(self) -> int:
        """The number of learned numbers."""
        return self._model.structure.parameter_count()

    @property
    def tensor_shapes(self) -> list[tuple[int, int]]:
        """(units, columns) of each learned tensor, in the order in which layers first use them."""
        return self._model.structure.tensor_shapes()

    def values(self, tensor: int) -> Array:
        """A copy of a tensor after its activation, such as a sum layer's weights."""
        return self._model.values(range(len(self.tensor_shapes))[tensor])

    def raw_parameters(self) -> Array:
        """A copy of all learned numbers before activation: the tensors one after another, each
        column by column."""
        return _core.raw_numbers(self._model)

    def set_raw_parameters(self, raw: ArrayLike) -> None:
        """The reverse of `raw_parameters`."""
        _core.set_raw_numbers(self._model, reals(raw, self.dtype))

    @taking("train")
    def train(
        self,
        X: ArrayLike,
        y: ArrayLike = None,
        *,
        comm: Comm = None,
        **options: Unpack[types.Train],
    ) -> TrainResult:
        """Fits the parameters in place, as `plait circuit train` does. An error leaves them as they
        were.

        `y` gives each row's class, for a circuit of several output units. With `comm`, every rank
        has the same circuit and passes its own rows.
        """
        with failing_together(comm):
            widens = self.dtype == np.float32 and not self._keeps_dtype and self._needs_double(X)
        model = self._model
        if any(gathered(comm, widens)):
            model = unpickle_circuit(file_bytes(self._model), "float64")._model
        with failing_together(comm):
            rows, _ = Circuit(model)._rows(X)
            labels = np.empty(0) if y is None else np.asarray(without_mask(y, "y"))
            if y is not None and labels.shape != (rows.shape[0],):
                raise _core.Error(f"y has shape {labels.shape}; expected ({rows.shape[0]},)")
        if comm is not None:
            require_same(comm, "the circuit's parameters", self.raw_parameters())
            for name in ("split", "parts", "batch"):
                require_same(comm, name, options.get(name))
            require_same_columns(comm, None if model.columns.names else X)
        seen = [own for own in gathered(comm, np.unique(labels)) if own.size]
        classes = np.unique(np.concatenate(seen or [labels]))
        ranks = handle_of(comm)
        report = model.train(rows, to_labels(labels), to_labels(classes), dict(options), ranks)
        self._model = model
        if not self._model.columns.names and (names := names_of(X)):
            self._model.columns.count, self._model.columns.names = len(names), names
        return TrainResult(**report)

    @taking("plan")
    def evaluate(
        self, X: ArrayLike, semiring: str = "lse-sum", **options: Unpack[types.Evaluate]
    ) -> Array:
        """[rows, outputs]: the circuit's own values, not normalised.

        They are logarithms with "lse-sum" and "max-product", complex logarithms with
        "complex-lse-sum", and plain numbers with "sum-product".
        """
        report = self._model.evaluate(self._rows(X)[0], {**options, "semiring": semiring})
        values: Array = report["values"]
        return values + 1j * report["phases"] if semiring == "complex-lse-sum" else values

    @taking("score")
    def log_likelihood(
        self, X: ArrayLike, *, soft: ArrayLike = None, **options: Unpack[types.Score]
    ) -> Array:
        """[rows, outputs]: ln p(the observed values), normalised for each output unit.

        `soft` is [rows, variables, most states]. Where a discrete variable is missing, each of its
        states then counts with that weight.
        """
        weights = None if soft is None else reals(soft, self.dtype)
        return self._query("marginal", X, {**options, "soft": weights})[0]

    @taking("measure")
    def log_probability(
        self, lower: ArrayLike = None, upper: ArrayLike = None, **options: Unpack[types.Measure]
    ) -> Array:
        """[rows, outputs]: ln p(lower <= x <= upper). An end that is infinite, NaN or not given is
        no bound, and one row of ends serves all rows of the others."""
        ends = [
            np.full(self.variables, np.nan)
            if end is None
            else on_host(self._rows(end)[0] if np.ndim(end) > 1 else end)
            for end in (lower, upper)
        ]
        low, high = (reals(np.atleast_2d(end), self.dtype) for end in np.broadcast_arrays(*ends))
        return self._model.measure(low, high, dict(options))

    @taking("measure")
    def log_weighted_count(self, weights: ArrayLike, **options: Unpack[types.Measure]) -> Array:
        """[rows, outputs]: ln of the sum over all x of the circuit's value times the weights
        [rows, variables, most states] of x's states. For a logic circuit that is the weighted model
        count, and `log_partition` the plain one."""
        return self._model.measure(reals(weights, self.dtype), None, dict(options))

    @taking("score")
    def log_conditional(
        self, X: ArrayLike, given: Iterable[Variable], **options: Unpack[types.Score]
    ) -> Array:
        """[rows, outputs]: ln p(the other observed values | those of the `given` variables)."""
        return self._query("conditional", X, {**options, "given": self._positions(given)})[0]

    def log_partition(self) -> Array:
        """ln Z of each output unit."""
        return self._model.query("partition", 0, {})

    @taking("score")
    def score_samples(self, X: ArrayLike, **options: Unpack[types.Score]) -> Array:
        """[rows]: the log-likelihood under the mixture of the output units by `class_shares`."""
        if self.outputs == 1:
            return self.log_likelihood(X, **options)[:, 0]
        return np.asarray(logsumexp(self._log_joint(X, options), axis=1))

    @taking("score")
    def predict(self, X: ArrayLike, **options: Unpack[types.Score]) -> Array:
        """The likeliest class of each row, with `class_shares` as priors."""
        return np.asarray(self.classes[self._log_joint(X, options).argmax(axis=1)])

    @taking("score")
    def predict_proba(self, X: ArrayLike, **options: Unpack[types.Score]) -> Array:
        """[rows, classes], with `class_shares` as priors."""
        return np.asarray(softmax(self._log_joint(X, options), axis=1))

    @taking("fill")
    def posterior(self, X: ArrayLike, **options: Unpack[types.Fill]) -> Array:
        """[rows, variables, most states]: p(variable = state | the observed values). Continuous
        variables get NaN."""
        return self._query("posterior", X, options)[0]

    @taking("fill")
    def expectation(self, X: ArrayLike, **options: Unpack[types.Fill]) -> ArrayLike:
        """Rows with each missing value replaced by its mean, given the observed ones. A column of
        text gets its likeliest category."""
        return self._fill("expectation", X, options)

    @taking("fill")
    def complete(self, X: ArrayLike, **options: Unpack[types.Fill]) -> ArrayLike:
        """Rows with their missing values filled in by max-product. That is the likeliest completion
        if the circuit is deterministic."""
        return self._fill("complete", X, options)

    @taking("fill")
    def sample(
        self, X: int | ArrayLike = 1, seed: Any = None, **options: Unpack[types.Fill]
    ) -> ArrayLike:
        """So many new rows, or the given rows with their missing values drawn. New rows of a
        circuit whose columns have names or texts are a frame."""
        chosen = {**options, "seed": seed_of(seed)}
        if not isinstance(X, int | np.integer):
            return self._fill("sample", X, chosen)
        rows = self._model.query("sample", int(X), chosen)
        columns = self._model.columns
        return frame_of(rows, columns) if columns.names or any(columns.categories) else rows

    def draw_samples(self, X: int | ArrayLike = 64, seed: Any = None) -> Picture:
        """A sheet of what `sample` gives, for a circuit of pictures."""
        if self.image_shape is None:
            raise _core.Error("the circuit has no image shape; expected one of pictures")
        images = np.asarray(self.sample(X, seed), np.float64).reshape(-1, *self.image_shape)
        return Picture(_core.Picture.of_images(images, self._model.structure.has_byte_pixels()))

    def _rows(self, X: ArrayLike) -> tuple[ArrayLike, _core.Columns]:
        if np.ndim(X) > 2 and self.image_shape is not None:
            return self._model.rows_of_pictures(path_or_array(on_host(X))), self._model.columns
        rows, columns = rows_of(X, self._model.columns, self.dtype)
        return rows.reshape(rows.shape[0], -1) if rows.ndim > 2 else rows, columns

    def _needs_double(self, X: ArrayLike) -> bool:
        rows = rows_of(X, self._model.columns, np.float64)[0] if is_frame(X) else X
        return bool(needed_dtype(rows) == np.float64)

    def _log_joint(self, X: ArrayLike, options: Mapping[str, Any]) -> Array:
        with np.errstate(divide="ignore"):
            priors = np.log(self.class_shares).astype(self.dtype)
        return np.asarray(self.log_likelihood(X, **options) + priors)

    def _query(self, name: str, X: ArrayLike, options: Mapping[str, Any]) -> tuple[Array, Any]:
        rows, columns = self._rows(X)
        return self._model.query(name, rows, {**options, "columns": columns}), columns

    def _fill(self, name: str, X: ArrayLike, options: Mapping[str, Any]) -> ArrayLike:
        rows, columns = self._rows(X)
        answers = self._model.query(name, rows, {**options, "columns": columns})
        if is_frame(X):
            return filled_frame(X, rows, answers, self._model.columns)
        if is_on_device(X) or np.ndim(X) > 2 or precision_of(given := on_host(X)) <= self.dtype:
            return answers
        return np.where(answers == rows, given, answers)

    def _positions(self, variables: Iterable[Variable]) -> Sequence[int]:
        names = self._model.columns.names
        listed = [variables] if isinstance(variables, str) else list(variables)
        if absent := [v for v in listed if isinstance(v, str) and v not in names]:
            raise _core.Error(f"the circuit has no column {absent[0]!r}; it has {names}")
        return [names.index(v) if isinstance(v, str) else v for v in listed]


def load(path: Path, dtype: DTypeLike | None = None, *, frozen: str | None = None) -> Circuit:
    """The circuit in an HDF5 or JSON file, by default in the precision that it was saved in.

    A frozen one can be neither trained nor saved. `frozen="float"` takes half the memory, and
    "bf16" a quarter, with all products in that type.
    """
    model = _core.CircuitModel.load(os.fspath(path), asks_double(dtype), frozen)
    return Circuit(model, keeps_dtype=dtype is not None)


def unpickle_circuit(content: bytes, dtype: str) -> Circuit:
    return Circuit(_core.CircuitModel.load(as_file(content), asks_double(dtype), None))
