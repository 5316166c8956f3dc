from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state

from plait._arrays import Array, ArrayLike, on_host
from plait._ranks import Comm, failing_together, of_root
from plait.ml._classifier import weights_of
from plait.ml._estimator import Estimator, naming_bad_values, to_samples


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """Exact k-means, with the arguments of `sklearn.cluster.KMeans`.

    `init` is "k-means++", "random", an array of centres, or a function `init(X, n_clusters,
    random_state=...)` that returns one. A fit stops when no label changes, or when the squares
    of the centres' movements sum to at most `tol` times the features' mean variance; `tol=0` gives
    the command's result. Beyond scikit-learn, `hierarchical` trades a little inertia for time with
    many clusters, and `multiply` ("tf32", "bf16") changes the time but not the answer.

    After `fit`: `cluster_centers_`, `labels_` (of this rank's rows), `inertia_` and `n_iter_`.
    """

    _kind = "kmeans"
    _names = {
        "clusters": "n_clusters",
        "restarts": "n_init",
        "seeding": "init",
        "tol": "absolute_tol",
        "relative_tol": "tol",
    }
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

    def fit(
        self, X: ArrayLike, y: None = None, sample_weight: ArrayLike = None, *, comm: Comm = None
    ) -> Self:
        """Clusters the rows of X."""
        with failing_together(comm):
            x = self._training_rows(X, comm)
            weights = weights_of(sample_weight, x.shape[0])
        dtype = self._agree(x, comm)
        same = ("n_clusters", "max_iter", "tol", "hierarchical", "multiply")
        options = {name: getattr(self, name) for name in same} | {
            "seed": self._seed(comm),
            "weights": weights,
        }
        if isinstance(self.init, str):
            usual = 10 if self.init == "random" else 1
            options |= {
                "init": self.init,
                "n_init": usual if self.n_init == "auto" else self.n_init,
            }
        else:
            centres = self.init
            if callable(centres):
                random_state = check_random_state(self.random_state)
                centres = of_root(comm, centres(x, self.n_clusters, random_state=random_state))
            options["centres"] = np.ascontiguousarray(on_host(centres), dtype)
        with naming_bad_values(x):
            report = self._fit_model(to_samples(x, dtype), None, options, comm)
        self.labels_: Array = report["labels"]
        self.inertia_: float = report["inertia"]
        self.n_iter_: int = report["iterations"]
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Each row's nearest centre."""
        return self._apply("predict", X)

    def transform(self, X: ArrayLike) -> Array:
        """[rows, clusters]: the distances to the centres."""
        return self._apply("distances", X)

    def score(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike = None) -> float:
        """Minus the sum of the rows' squared distances to their nearest centres."""
        if sample_weight is None:
            return -float(self._apply("inertia", X))
        squares = np.square(self._apply("distances", X).min(axis=1), dtype=np.float64)
        return -float(squares @ weights_of(sample_weight, len(squares)))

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
