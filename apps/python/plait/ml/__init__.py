"""Estimators under scikit-learn's names and arguments, and inference in graphical models.

An estimator computes in float32 if that holds its training data's type, and else in float64. With
`fit(..., comm=...)` each rank of an mpi4py communicator passes its own rows, and all get the same
model. Each is scikit-learn's model, for its defaults and every argument that it takes. Any other
argument is refused by name.
"""

from plait.ml._beliefs import Beliefs, FactorGraph, belief_propagation
from plait.ml._inference import Inference, infer
from plait.ml._kmeans import KMeans
from plait.ml._linear import LinearSVC, LogisticRegression
from plait.ml._load import load
from plait.ml._rbm import BernoulliRBM
from plait.ml._regression import ElasticNet, LinearSVR, Ridge
from plait.ml._statistics import GaussianNB, LinearDiscriminantAnalysis, MultinomialNB
from plait.ml._svm import SVC

__all__ = [
    "SVC",
    "Beliefs",
    "BernoulliRBM",
    "ElasticNet",
    "FactorGraph",
    "GaussianNB",
    "Inference",
    "KMeans",
    "LinearDiscriminantAnalysis",
    "LinearSVC",
    "LinearSVR",
    "LogisticRegression",
    "MultinomialNB",
    "Ridge",
    "belief_propagation",
    "infer",
    "load",
]
