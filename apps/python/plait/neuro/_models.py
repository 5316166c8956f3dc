"""Models as plain data, which go to the compiled part as dicts."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from plait import _core
from plait._arrays import Array, Path, asks_double, from_labels, on_host, to_labels
from plait._picture import Picture

Sides = int | Sequence[int]
Dicts = tuple[list[dict[str, Any]], dict[str, Any]]
NetworkType = TypeVar("NetworkType", bound="Network")


def sides_of(value: Sides | None) -> Sequence[int] | None:
    return (value, value) if isinstance(value, int | np.integer) else value


@dataclass(eq=False)
class Layer:
    """One layer of a sparse network. What is None takes the default of the function that is given
    the layer. Sizes are one number, or (rows, columns)."""

    dictionary: Array | None = field(default=None, repr=False)
    """[atoms, rows, columns, channels]. For one channel it may lack the last axis, and for a signal
    the second. Learning starts from random atoms without one."""
    stride: Sides | None = None
    lam: float | None = None
    """λ, the price of activity."""
    threshold: str = "soft"
    """One of "soft", "hard" and "firm"."""
    width: float | None = None
    """Of a firm threshold's ramp; by default λ."""
    signed: bool = False
    """Whether activities may be negative."""
    weight: float = 1.0
    """Of this layer's squared error in the energy."""
    atoms: int | None = None
    patch: Sides | None = None
    """This and `atoms` give the size of a random dictionary."""
    border: str = "zero"
    """What lies beyond the edge: "zero", "periodic" or "mirror"."""

    def _as_dict(self, signal: bool, dtype: DTypeLike) -> dict[str, Any]:
        given = vars(self) | {"stride": sides_of(self.stride), "patch": sides_of(self.patch)}
        if self.dictionary is None:
            return given
        atoms = np.ascontiguousarray(on_host(self.dictionary), dtype)
        atoms = atoms.reshape(_core.dictionary_shape(atoms.shape, signal))
        patch = tuple(given["patch"] or atoms.shape[1:3])
        if self.atoms not in (None, len(atoms)) or patch[signal:] != atoms.shape[1 + signal : 3]:
            shape = list(atoms.shape)
            raise _core.Error(f"the dictionary has shape {shape}; atoms and patch cannot change it")
        return given | {"dictionary": atoms, "atoms": len(atoms), "patch": atoms.shape[1:3]}


@dataclass(eq=False)
class Network:
    layers: list[Layer]
    """The first codes the data, and each further one the code beneath it."""
    energies: Array | None = field(default=None, repr=False, kw_only=True)
    """After learning: each update's settled energy per pixel."""
    settings: dict[str, Any] | None = field(default=None, repr=False, kw_only=True)
    """How it was learned, which its file records."""

    @property
    def dictionary(self) -> Array | None:
        """The first layer's."""
        return self.layers[0].dictionary

    def save(self, path: Path) -> None:
        """Writes the model for `plait.load`, the command and C++."""
        in_double = getattr(self.dictionary, "dtype", None) == np.float64
        dicts = self._as_dicts(np.float64 if in_double else np.float32)
        _core.save_neuro(os.fspath(path), dicts, isinstance(self, Forecaster), in_double)

    def draw_atoms(self, layer: int = 0) -> Picture:
        """A sheet of a layer's atoms, as pictures or as curves."""
        atoms = self._as_dicts(np.float64)[0][layer]["dictionary"]
        if atoms is None:
            raise _core.Error("the layer has no dictionary to draw")
        return Picture(_core.atom_sheet(atoms))

    def draw_energies(self) -> Picture:
        """The energy over the updates of learning."""
        if self.energies is None:
            raise _core.Error("the model has no energies; expected one that was just learned")
        return Picture(_core.energy_curve(self.energies.tolist()))

    def _as_dicts(self, dtype: DTypeLike) -> Dicts:
        rest = {own.name: getattr(self, own.name) for own in fields(self)}
        del rest["layers"], rest["energies"]
        return [layer._as_dict(rest.get("signal", False), dtype) for layer in self.layers], rest


@dataclass(eq=False)
class Model(Network):
    """Layers, and how data are prepared for them: what is coded is `scale` · (data − their local
    mean), after the steps that are switched on."""

    grey: bool = False
    """Turns three channels into their luma."""
    local_mean: int | None = None
    """The radius of the local mean; with 0 nothing is taken away."""
    scale: float | None = None
    standardize: bool = False
    """Gives each image, or each channel of a signal, a mean of 0 and a variance of 1."""
    signal: bool = False
    """The data are signals, and sizes count time steps."""
    channels: list[str] = field(default_factory=list)
    """The names of a signal's channels, by which a frame's or a file's columns are matched."""

    def _as_dicts(self, dtype: DTypeLike) -> Dicts:
        layers, rest = super()._as_dicts(dtype)
        columns = _core.Columns()
        columns.count, columns.names = len(self.channels), self.channels
        return layers, rest | {"channels": columns}

    @classmethod
    def _from_dicts(cls, dicts: Dicts) -> Model:
        layers, rest = dicts
        rest["channels"] = rest["channels"].names
        return cls([Layer(**layer) for layer in layers], **rest)


@dataclass(eq=False)
class Forecaster(Network):
    """A Sparse Prediction Machine, which forecasts `future` frames from `past` ones."""

    past: int = 7
    future: int = 1
    differences: bool = True
    """Codes each frame's difference from the one before; else each frame less `offset`."""
    offset: float = 0.0
    scale: float | None = None
    readout: Array | None = field(default=None, repr=False)
    """[classes, atoms of the top layer], if it was trained with labels."""
    classes: Array | None = None
    shrink: int | None = None
    """Squares of this side are averaged into one pixel, in training and in forecasts. By default a
    new model's follows from how fast things move."""
    forecast_lam: float | None = None
    """The λ that forecast held-out clips best, if there were enough."""

    def _as_dicts(self, dtype: DTypeLike) -> Dicts:
        layers, rest = super()._as_dicts(dtype)
        if self.readout is not None:
            rest["readout"] = np.ascontiguousarray(self.readout, dtype)
            rest["classes"] = to_labels(np.asarray(self.classes))
        return layers, rest

    @classmethod
    def _from_dicts(cls, dicts: Dicts) -> Forecaster:
        layers, rest = dicts
        if "classes" in rest:
            rest["classes"] = from_labels(rest["classes"])
        return cls([Layer(**layer) for layer in layers], **rest)


def changed(model: NetworkType, options: dict[str, Any]) -> NetworkType:
    """A copy with those options that name a field of the model or of its first layer. They are
    taken out of `options`."""

    def take(owner: Any) -> dict[str, Any]:
        values = {own.name: options.pop(own.name, None) for own in fields(owner)}
        return {name: value for name, value in values.items() if value is not None}

    model = replace(model, **take(model))
    if not model.layers:
        raise _core.Error("the model has no layers; expected at least one")
    return replace(model, layers=[replace(model.layers[0], **take(Layer)), *model.layers[1:]])


def load(path: Path, dtype: DTypeLike | None = None) -> Model | Forecaster:
    """The model in a file of `plait neuro learn`, `plait neuro spm train` or a model's `save`."""
    of_clips = _core.kind_of_file(os.fspath(path)) == "neuro-spm"
    dicts = _core.load_neuro(os.fspath(path), of_clips, asks_double(dtype))
    return (Forecaster if of_clips else Model)._from_dicts(dicts)
