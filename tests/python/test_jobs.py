"""What follows from the library's job layer: keywords, settings, checkpoints and places."""

import inspect
import pickle
from pathlib import Path

import h5py
import numpy as np
import plait
import pytest
from numpy.testing import assert_array_equal
from plait import _keywords, circuits, ml, neuro

X = np.random.default_rng(0).random((64, 16), np.float32)


def one_of_each():
    circuit = circuits.mixture_model(16, "gaussian", units=2)
    circuit.train(X, epochs=1, momentum=0.25)
    return {
        "ml": (ml.BernoulliRBM(2, n_iter=1, learning_rate=0.25).fit(X), "learning_rate"),
        "circuit": (circuit, "momentum"),
        "neuro": (neuro.learn(X, 2, 4, updates=1, learning_rate=0.25), "learning_rate"),
    }


@pytest.mark.parametrize("module", [plait, ml, circuits, neuro])
def test_no_function_hides_its_arguments(module):
    for name in module.__all__:
        item = getattr(module, name)
        for function in vars(item).values() if inspect.isclass(item) else [item]:
            if inspect.isfunction(function) and function.__module__.startswith("plait"):
                kinds = [p.kind for p in inspect.signature(function).parameters.values()]
                assert inspect.Parameter.VAR_KEYWORD not in kinds, function


def test_keywords_have_the_librarys_defaults_and_help():
    train = circuits.Circuit.train
    assert inspect.signature(train).parameters["pseudocount"].default == 0.1
    assert "pseudocount: Of em" in train.__doc__


def test_the_types_of_the_keywords_are_current():
    stub = Path(plait.__file__).with_name("_keyword_types.pyi").read_text()
    assert stub == _keywords.stub(), "run: python -m plait._keywords"


def test_a_message_names_the_argument():
    with pytest.raises(plait.Error, match="^n_components is 0; expected at least 1"):
        ml.BernoulliRBM(0).fit(X)
    with pytest.raises(plait.Error, match="^lam is -1"):
        neuro.encode(X, X[:2].reshape(2, 4, 4), lam=-1)
    Path("t.csv").write_text("a;b\n1.500;2\n")
    with pytest.raises(plait.Error, match="give decimal"):
        plait.read("t.csv")
    assert_array_equal(plait.read("t.csv", decimal="comma", drop_columns=["b"]), [[1500]])


def test_models_keep_their_settings_through_pickles_and_files(command, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", "/nowhere")
    for model, setting in one_of_each().values():
        pickle.loads(pickle.dumps(model)).save("m.h5")
        plait.load("m.h5").save("again.h5")
        assert command("data describe --model again.h5")["settings"][setting] == 0.25


def test_models_go_into_groups_of_a_file_of_h5pys():
    with h5py.File("restart.h5", "w") as file:
        file["field"] = X
    models = one_of_each()
    for name, (model, _) in models.items():
        model.save(f"restart.h5:/models/{name}")
    for name, (model, _) in models.items():
        assert type(plait.load(f"restart.h5:/models/{name}")) is type(model)
    with h5py.File("restart.h5") as file:
        assert_array_equal(file["field"], X)
        assert_array_equal(file["models/ml/weights"], models["ml"][0].components_.T)


def test_an_rbm_resumes_from_its_checkpoint():
    make = lambda epochs: ml.BernoulliRBM(4, n_iter=epochs, random_state=1)  # noqa: E731
    make(2).fit(X, checkpoint=Path("c.h5"))
    with h5py.File("c.h5") as file:
        assert file.attrs["step"] == 12
    assert_array_equal(make(5).fit(X, checkpoint="c.h5").components_, make(5).fit(X).components_)
    with pytest.raises(plait.Error, match="checksum of the data"):
        make(6).fit(X / 2, checkpoint="c.h5")
