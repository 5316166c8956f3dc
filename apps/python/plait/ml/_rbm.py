from __future__ import annotations

import zlib
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
from scipy.special import expit
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from plait import _core
from plait._arrays import Array, ArrayLike, dtype_of, on_host, seed_of
from plait._keywords import taking
from plait._ranks import Comm, failing_together, of_root
from plait.ml._estimator import Estimator, naming_bad_values, to_samples

if TYPE_CHECKING:
    from plait import _keyword_types as types


class BernoulliRBM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """A restricted Boltzmann machine, with the arguments of `sklearn.neural_network.BernoulliRBM`.

    X holds the visible units' states or probabilities. The defaults train as scikit-learn does, by
    persistent contrastive divergence on batches in their order. The arguments from `persistent` on
    are Plait's own. A `batch_size` of some hundreds is far quicker than 10. With several ranks, set
    `shuffle`, or a batch keeps only one of them busy.

    After `fit`: `components_`, `intercept_hidden_` and `intercept_visible_`.
    """

    _kind = "rbm"
    _names = {"hidden": "n_components", "batch": "batch_size", "epochs": "n_iter"}

    def __init__(
        self,
        n_components: int = 256,
        *,
        learning_rate: float = 0.1,
        batch_size: int = 10,
        n_iter: int = 10,
        verbose: int = 0,
        random_state: Any = None,
        persistent: bool = True,
        gibbs_steps: int = 1,
        momentum: float = 0.0,
        weight_decay: float = 0.0,
        initial_scale: float = 0.01,
        shuffle: bool = False,
        multiply: str = "float",
    ) -> None:
        self.n_components = n_components
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.n_iter = n_iter
        self.verbose = verbose
        self.random_state = random_state
        self.persistent = persistent
        self.gibbs_steps = gibbs_steps
        self.momentum = momentum
        self.weight_decay = weight_decay
        self.initial_scale = initial_scale
        self.shuffle = shuffle
        self.multiply = multiply

    @taking("checkpoint")
    def fit(
        self,
        X: ArrayLike,
        y: None = None,
        *,
        comm: Comm = None,
        **options: Unpack[types.Checkpoint],
    ) -> Self:
        """Runs `n_iter` epochs. To resume from a `checkpoint`, it needs a fixed `random_state`."""
        with failing_together(comm):
            x = self._training_rows(X, comm)
        samples = to_samples(x, self._agree(x, comm))
        chosen = {**self.get_params(), **options, "seed": self._seed(comm)}
        del chosen["verbose"], chosen["random_state"]
        with naming_bad_values(x):
            self._fit_model(samples, None, chosen, comm)
        self._random = np.random.default_rng(chosen["seed"])
        return self

    def partial_fit(self, X: ArrayLike, y: None = None, *, comm: Comm = None) -> Self:
        """One update, with X as its batch. The chains start at X at every call."""
        earlier = vars(self).get("_model")
        with failing_together(comm):
            x = self._checked(X, reset=earlier is None, least_rows=1 if comm is None else 0)
        dtype = self._agree(x, comm)
        if earlier is None:
            self._random = np.random.default_rng(self._seed(comm))
        chosen = self.get_params() | {"n_iter": 1, "batch_size": 2**31 - 1, "persistent": False}
        chosen |= {
            "partial": True,
            "earlier": earlier,
            "seed": of_root(comm, int(self._random.integers(2**63))),
        }
        del chosen["verbose"], chosen["random_state"]
        with naming_bad_values(x):
            self._fit_model(
                to_samples(x, dtype if earlier is None else dtype_of(earlier)), None, chosen, comm
            )
        return self

    def transform(self, X: ArrayLike) -> Array:
        """[rows, components]: each hidden unit's probability of being on."""
        return self._apply("predict", X)

    def reconstruct(self, X: ArrayLike) -> Array:
        """[rows, features]: the visible probabilities, given those hidden ones."""
        return self._apply("reconstruct", X)

    def free_energy(self, X: ArrayLike) -> Array:
        """Minus the logarithm of each row's unnormalised probability."""
        return self._apply("free_energy", X)

    def score_samples(self, X: ArrayLike) -> Array:
        """Each row's pseudo-likelihood, from flipping one feature. The feature depends on the row's
        values and on `random_state`."""
        free_energy = self.free_energy(X)
        flipped = on_host(self._checked(X, reset=False)).astype(dtype_of(self._model))
        rows, features = flipped.shape
        seed = seed_of(self.random_state) % 2**32
        chosen = np.arange(rows), [zlib.crc32(row.tobytes(), seed) % features for row in flipped]
        flipped[chosen] = 1 - flipped[chosen]
        other = self._model.apply("free_energy", _core.Samples(flipped))
        return np.asarray(-features * np.logaddexp(0, free_energy - other))

    def gibbs(self, v: ArrayLike) -> Array:
        """Visible states after one step of Gibbs sampling from these."""
        means = self.transform(v)
        hidden = self._random.random(means.shape) < means
        visible = expit(hidden @ self.components_ + self.intercept_visible_)
        return np.asarray(self._random.random(visible.shape) < visible)

    @property
    def components_(self) -> Array:
        """[components, features]."""
        return np.asarray(self._parameter("weights").T)

    @property
    def intercept_hidden_(self) -> Array:
        """[components]."""
        return np.asarray(self._parameter("hidden_bias"))

    @property
    def intercept_visible_(self) -> Array:
        """[features]."""
        return np.asarray(self._parameter("visible_bias"))

    @property
    def _n_features_out(self) -> int:
        return len(self.intercept_hidden_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _adopt(self, model: _core.MlModel) -> Self:
        self._random = np.random.default_rng()
        return super()._adopt(model)
