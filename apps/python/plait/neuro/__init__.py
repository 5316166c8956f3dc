"""Convolutional sparse coding, dictionary learning and the Sparse Prediction Machine.

Images are [N, H, W, C], [H, W, C], [N, H, W] or [H, W], and signals [time, channels] or
[N, time, channels]. Every function takes an array or the path of any file or folder that the
command reads. With `comm`, an mpi4py communicator, all ranks pass the same data; each works on its
own tiles of them, and all get the whole result.
"""

from plait.neuro._coding import Encoding, decode, encode, learn
from plait.neuro._forecasting import Forecast, forecast, train_forecaster
from plait.neuro._models import Forecaster, Layer, Model, load

__all__ = [
    "Encoding",
    "Forecast",
    "Forecaster",
    "Layer",
    "Model",
    "decode",
    "encode",
    "forecast",
    "learn",
    "load",
    "train_forecaster",
]
