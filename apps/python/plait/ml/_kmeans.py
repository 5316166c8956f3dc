from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from plait import _core
from plait._arrays import Array, ArrayLike, on_host
from plait._process import warn
from plait._ranks import Comm, failing_together, handle_of, of_root
from plait.ml._estimator import Estimator, naming_bad_values, to_samples


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """Exact k-means, with the arguments of `sklearn.cluster.KMeans`.

    `init` is "k-means++", "random" or an array of centres. A fit stops when no label changes, or
    when the squares of the centres' movements sum to at most `tol` times the features' mean
    variance; `tol=0` gives the command's result. Beyond scikit-learn, `hierarchical` trades a
    little inertia for time with many clusters, and `multiply` ("tf32", "bf16") changes the time but
    not the answer.

    After `fit`: `cluster_centers_`, `labels_` (of this rank's rows), `inertia_` and `n_iter_`.
    """

    _supported = {"algorithm": ("lloyd", "elkan")}

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: str | ArrayLike = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        hierarchical: bool = False,
        multiply: str = "float",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.hierarchical = hierarchical
        self.multiply = multiply

    def fit(self, X: ArrayLike, y: None = None, *, comm: Comm = None) -> Self:
        """Clusters the rows of X."""
        with failing_together(comm):
            x = self._training_rows(X, comm)
            if not self.tol >= 0:
                raise _core.Error(f"tol is {self.tol}; expected at least 0")
        dtype = self._agree(x, comm)
        samples = to_samples(x, dtype)
        common: dict[str, Any] = {
            "n_clusters": self.n_clusters,
            "max_iter": self.max_iter,
            "tol": self.tol,
            "seed": self._seed(comm),
            "hierarchical": self.hierarchical,
            "multiply": self.multiply,
        }
        with naming_bad_values(x):
            fits = (
                _core.fit_kmeans(samples, common | start, handle_of(comm))
                for start in self._starts(x, dtype, common["seed"], comm)
            )
            report = self._keep(min(fits, key=lambda fit: fit[1]["inertia"]))
        self.labels_: Array = report["labels"]
        self.inertia_: float = report["inertia"]
        self.n_iter_: int = report["iterations"]
        if report["empty_clusters"]:
            message = f"{report['empty_clusters']} clusters are empty; X may have few distinct rows"
            warn(message, ConvergenceWarning)
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Each row's nearest centre."""
        return self._apply("predict", X)

    def transform(self, X: ArrayLike) -> Array:
        """[rows, clusters]: the distances to the centres."""
        return self._apply("distances", X)

    def score(self, X: ArrayLike, y: None = None) -> float:
        """Minus the sum of the rows' squared distances to their nearest centres."""
        return -float(self._apply("inertia", X))

    @property
    def cluster_centers_(self) -> Array:
        """[clusters, features]."""
        return np.asarray(self._parameter("centres"))

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _starts(
        self, x: ArrayLike, dtype: DTypeLike, seed: int, comm: Comm
    ) -> list[dict[str, Any]]:
        """The options of each run."""
        count: Any = None if self.n_init == "auto" else self.n_init
        if not isinstance(self.init, str):
            return [{"init": np.ascontiguousarray(on_host(self.init), dtype)}]
        if self.init == "k-means++":
            return [{"n_init": count}]
        if self.init != "random" or not 1 <= self.n_clusters <= of_root(comm, x.shape[0]):
            raise _core.Error(
                f"init is {self.init!r}; expected 'k-means++', an array, or 'random' with at least "
                "n_clusters samples (on the first rank)"
            )
        random = np.random.default_rng(seed)
        starts = [
            on_host(x[random.permutation(x.shape[0])[: self.n_clusters]]).astype(dtype)
            for _ in range(10 if count is None else count)
        ]
        return [{"init": start} for start in of_root(comm, starts)]
