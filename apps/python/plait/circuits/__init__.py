"""Probabilistic circuits: build, combine, train, query and sample them.

`DensityEstimator` chooses and trains one by itself. `build` makes one on a region graph, `Builder`
layer by layer, and `from_cirkit` from a cirkit model. `plait.circuits.torch.CircuitModule` puts one
under PyTorch's autograd.
"""

from plait.circuits._circuit import Circuit, TrainResult, load
from plait.circuits._cirkit import from_cirkit
from plait.circuits._density import DensityEstimator, Imputer
from plait.circuits._graphs import (
    RegionGraph,
    chow_liu_tree,
    fully_factorized,
    linear_tree,
    poon_domingos,
    quad_graph,
    quad_tree,
    random_binary_tree,
)
from plait.circuits._operators import (
    concatenate,
    conjugate,
    differentiate,
    evidence,
    integrate,
    multiply,
    square,
)
from plait.circuits._templates import (
    Builder,
    build,
    factorized_tensor,
    from_sdd,
    hidden_markov_model,
    mixture_model,
)

__all__ = [
    "Builder",
    "Circuit",
    "DensityEstimator",
    "Imputer",
    "RegionGraph",
    "TrainResult",
    "build",
    "chow_liu_tree",
    "concatenate",
    "conjugate",
    "differentiate",
    "evidence",
    "factorized_tensor",
    "from_cirkit",
    "from_sdd",
    "fully_factorized",
    "hidden_markov_model",
    "integrate",
    "linear_tree",
    "load",
    "mixture_model",
    "multiply",
    "poon_domingos",
    "quad_graph",
    "quad_tree",
    "random_binary_tree",
    "square",
]
