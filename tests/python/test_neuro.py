"""Sparse coding against plain loops, and against the command."""

import pickle

import numpy as np
import pandas as pd
import plait
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plait import neuro


@pytest.fixture
def atoms():
    atoms = np.random.default_rng(0).standard_normal((6, 4, 4, 3))
    return atoms / np.sqrt((atoms**2).sum((1, 2, 3), keepdims=True))


def test_lca_takes_the_steps_of_plain_loops(photograph, atoms):
    x = photograph[:8, :6] / 64
    placed = np.zeros((4, 3, 6, 10, 8, 3))
    for i, j in np.ndindex(4, 3):
        placed[i, j, :, 2 * i : 2 * i + 4, 2 * j : 2 * j + 4] = atoms
    d = placed[..., 1:-1, 1:-1, :].reshape(72, -1)
    u = a = np.zeros(72)
    for _ in range(50):
        u = u + (1 - np.exp(-1 / 20)) * (d @ (x.ravel() - a @ d) + a - u)
        a = np.maximum(u - 0.3, 0)
    result = neuro.encode(
        x, atoms, stride=2, lam=0.3, solver="lca", tau=20, steps=50, reconstruct=True
    )
    assert a.any()
    assert_allclose(result.codes, a.reshape(1, 4, 3, 6), atol=1e-10)
    assert_allclose(result.reconstruction, (a @ d).reshape(x.shape), atol=1e-10)
    assert result.energy == pytest.approx(np.square(x.ravel() - a @ d).sum() / 2 + 0.3 * a.sum())


def test_learning_inpainting_and_pooling_equal_the_commands(photograph, command):
    images = photograph.reshape(4, 16, 64, 3)
    mask = np.random.default_rng(0).random((16, 64)) > 0.3
    model = neuro.learn(images, atoms=8, patch=6, updates=12, batch=4, seed=2, grey=True)
    flags = "--atoms 8 --patch 6 --updates 12 --batch 4 --seed 2 --grey"
    report = command(f"neuro learn --data x.npy {flags} --output theirs.h5", x=images, mask=mask)
    assert model.energies[-1] == report["energy"]
    assert_array_equal(model.dictionary, plait.load("theirs.h5").dictionary)

    pickle.loads(pickle.dumps(model)).save("ours.h5")
    flags = "--mask mask.npy --lambda 0.5 --pool mean --pool-grid 2,3 --reconstruction r.npy"
    command(f"neuro encode --model ours.h5 --data x.npy {flags} --output a.npy")
    settings = {"mask": mask, "lam": 0.5, "pool": "mean", "pool_grid": (2, 3), "reconstruct": True}
    for result in (
        neuro.encode(images, model, **settings),
        neuro.encode("x.npy", "theirs.h5", **settings),
    ):
        assert result.codes.any()
        assert_array_equal(result.codes, np.load("a.npy"))
        assert_array_equal(result.reconstruction, np.load("r.npy"))


def test_several_layers_are_learned_and_a_checkpoint_resumes(photograph):
    layers = [neuro.Layer(atoms=6, patch=4), neuro.Layer(atoms=5, patch=2, lam=0.1)]
    settings = {"layers": layers, "batch": 2, "crop": 16}
    whole = neuro.learn(photograph, updates=6, **settings)
    neuro.learn(photograph, updates=3, checkpoint="c.h5", **settings)
    resumed = neuro.learn(photograph, updates=6, checkpoint="c.h5", **settings)
    assert_array_equal(resumed.layers[1].dictionary, whole.layers[1].dictionary)
    assert neuro.encode(photograph, whole, layer=1, steps=5).codes.shape == (1, 16, 16, 5)


def test_a_frame_of_signals_is_matched_by_name():
    time = np.arange(600)
    frame = pd.DataFrame({"slow": np.sin(time / 9), "fast": np.sin(time / 2)})
    model = neuro.learn(frame, atoms=4, patch=16, signal=True, updates=10, batch=2)
    assert model.dictionary.shape == (4, 1, 16, 2)
    codes = neuro.encode(frame, model, steps=30).codes
    assert codes.any()
    assert_array_equal(neuro.encode(frame[["fast", "slow"]], model, steps=30).codes, codes)


def test_forecasts_and_labels_equal_the_commands(command):
    command("neuro spm scenes --count 12 --side 16 --frames 5 --output x.npy --output-labels n.npy")
    clips, labels = np.load("x.npy"), np.array(["east", "south", "west", "north"])[np.load("n.npy")]
    model = neuro.train_forecaster(clips, labels, atoms=8, past=3, future=2, updates=6, batch=4)
    flags = "--labels y.npy --atoms 8 --past 3 --future 2 --updates 6 --batch 4 --output theirs.h5"
    command(f"neuro spm train --data x.npy {flags}", y=labels)
    model.save("ours.h5")
    flags = "--steps 20 --output f.npy --output-labels z.npy"
    report = command(f"neuro spm predict --model ours.h5 --data x.npy {flags}")
    result = neuro.forecast(clips, plait.load("theirs.h5"), steps=20)
    assert_array_equal(result.frames, np.load("f.npy").reshape(12, 2, 16, 16, 1))
    assert_array_equal(result.labels, np.load("z.npy"))
    assert result.forecast_error == pytest.approx(
        np.square(result.frames - clips[:, 3:]).mean(), 1e-5
    )
    assert result.forecast_error == report["forecast_error"]
    one = neuro.forecast(clips[0, :3], model, steps=20)
    assert one.forecast_error is None
    assert_allclose(one.frames[0], result.frames[0], atol=1e-2)


def test_bad_arrays_and_options_are_refused_by_name(photograph, atoms):
    holed = photograph.astype(float)
    holed[3, 4] = np.nan
    with pytest.raises(plait.Error, match="<images>.*is missing"):
        neuro.encode(holed, atoms)
    with pytest.raises(plait.Error, match="the same channels"):
        neuro.encode(photograph[None, ..., :2], atoms)
    with pytest.raises(plait.Error, match="<mask>"):
        neuro.encode(photograph, atoms, mask=np.ones((5, 5)))
    with pytest.raises(plait.Error, match="atoms and patch cannot"):
        neuro.learn(photograph, atoms=3, init=atoms)
    with pytest.raises(plait.Error, match="stride"):
        neuro.Model([neuro.Layer(atoms, stride=0)]).save("m.h5")
    with pytest.raises(TypeError, match="no option 'lambda_'"):
        neuro.encode(photograph, atoms, lambda_=1)


def test_one_glitch_does_not_set_the_scale():
    clean = np.sin(np.arange(3000) / 5) + np.random.default_rng(0).normal(0, 0.1, 3000)
    glitched = clean.copy()
    glitched[1500] += 200
    models = [neuro.learn(x, atoms=4, signal=True, updates=30) for x in (clean, glitched)]
    assert models[1].scale == pytest.approx(models[0].scale, 0.1)
    errors = [neuro.encode(clean, model, reconstruct=True).reconstruction for model in models]
    errors = [np.square(coded.ravel() - clean).mean() for coded in errors]
    assert errors[1] < 2 * errors[0] < clean.var() / 2


def test_a_forecaster_remembers_how_its_frames_were_shrunk(command):
    command("neuro spm scenes --count 4 --side 32 --frames 3 --output x.npy")
    clips = np.load("x.npy")
    small = clips.reshape(4, 3, 16, 2, 16, 2, 1).mean((3, 5))
    settings = {"atoms": 4, "past": 2, "updates": 3, "batch": 2}
    neuro.train_forecaster(clips, shrink=2, **settings).save("m.h5")
    expected = neuro.forecast(small, neuro.train_forecaster(small, **settings), steps=10)
    assert_allclose(neuro.forecast(clips, "m.h5", steps=10).frames, expected.frames, 1e-3, 1e-3)
    report = command("neuro spm predict --model m.h5 --data x.npy --steps 10")
    assert report["forecast_error"] == pytest.approx(expected.forecast_error, 1e-3)


def test_the_middle_of_a_hole_is_filled_with_a_bare_dictionary(atoms):
    image, mask = np.full((32, 32, 3), 5.0), np.ones((32, 32))
    mask[8:24, 8:24] = 0
    mended = neuro.encode(image * mask[..., None], atoms, mask=mask, lam=0.1, reconstruct=True)
    assert_allclose(mended.reconstruction[12:20, 12:20], 5, atol=0.01)


def test_a_dictionary_whose_atoms_may_be_last_is_refused(photograph):
    with pytest.raises(plait.Error, match="36 atoms of 12 x 12"):
        neuro.encode(photograph[..., 0], np.ones((12, 12, 36)))


def test_codes_come_sparse_and_decode_to_the_reconstruction(photograph, command):
    atoms = np.random.default_rng(0).normal(size=(6, 5, 5, 3)) / 9
    image, chosen = photograph[:31, :40] / 255, {"stride": 2, "border": "mirror", "scale": 3.0}
    dense = plait.neuro.encode(image, atoms, lam=0.3, reconstruct=True, **chosen)
    sparse = plait.neuro.encode(image, atoms, lam=0.3, sparse=True, **chosen).codes
    assert 0 < sparse.nnz == np.count_nonzero(dense.codes) < dense.codes.size / 2
    assert_allclose(sparse.toarray().reshape(dense.shape), dense.codes)
    decoded = plait.neuro.decode(sparse, atoms, shape=dense.shape, size=(31, 40), **chosen)
    assert_allclose(decoded[0], dense.reconstruction, atol=1e-12)
    flags = "--dictionary d.npy --border mirror --scale 3 --size 31,40 --precision double"
    command(f"neuro decode --codes c.npy {flags} --output x.npy", c=-2 * dense.codes, d=atoms)
    assert_allclose(np.load("x.npy"), -2 * decoded, atol=1e-12)


def test_each_atom_or_unit_has_its_own_lambda(photograph, command):
    atoms = np.random.default_rng(0).normal(size=(4, 5, 5, 3)) / 9
    image = photograph[:20, :24] / 255
    lambdas = np.array([0.1, 1e6, 0.3, 0.2])
    codes = plait.neuro.encode(image, atoms, lam=lambdas).codes
    assert codes.any(axis=(0, 1, 2)).tolist() == [True, False, True, True]
    np.savetxt("l.csv", lambdas)
    flags = "--dictionary d.npy --lambdas l.csv --precision double"
    command(f"neuro encode --data x.npy {flags} --output c.npy", x=image, d=atoms)
    assert_allclose(np.load("c.npy"), codes)
    of_sites = np.where(np.arange(12) < 5, 1e6, 0.1) * np.ones((1, 10, 1))
    codes = plait.neuro.encode(image, atoms, lam=of_sites[..., np.newaxis]).codes
    assert codes.any(axis=(0, 1, 3)).tolist() == [False] * 5 + [True] * 7
    with pytest.raises(plait.Error, match="has 3 lambdas; expected 4"):
        plait.neuro.encode(image, atoms, lam=[1, 2, 3])


def test_a_small_image_is_learned_whole_until_the_energy_settles(photograph):
    whole = plait.neuro.learn(photograph, atoms=8, patch=6, grey=True, border="periodic")
    crops = plait.neuro.learn(photograph, 8, 6, grey=True, crop=32, updates=40)
    assert 10 < len(whole.energies) < 150
    assert whole.scale == crops.scale
    energies = [plait.neuro.encode(photograph, m, border="periodic").energy for m in (whole, crops)]
    assert energies[0] < energies[1]
    whole.save("m.h5")
    assert plait.load("m.h5").layers[0].border == "periodic"
    for picture in whole.draw_atoms(), whole.draw_energies():
        assert picture.pixels.std() > 10 and picture._repr_png_().startswith(b"\x89PNG")


def test_a_forecaster_finds_the_scale_and_the_place_of_what_moves():
    random = np.random.default_rng(0)
    y, x = np.mgrid[:128, :384]
    scene = random.integers(100, 140, y.shape)
    film = np.array([scene + 110 * (np.hypot(y - 60, x - 2.5 * t - 9) < 9) for t in range(140)])
    model = plait.neuro.train_forecaster(film[:120], atoms=8, updates=30, batch=4, steps=20)
    assert model.shrink in (3, 4)
    assert model.forecast_lam is not None
    model.save("m.h5")
    found = plait.neuro.forecast(film[120:], "m.h5", picture=True)
    assert found.forecast_error == plait.neuro.forecast(film[120:], model).forecast_error
    assert found.forecast_error < 0.6 * found.repeat_error
    assert film.min() <= found.frames.min() and found.frames.max() <= film.max()
    assert plait.neuro.forecast(film[120:], model, lam=1e6).active_fraction == 0
    # Of the foreground's panel little is drawn, and of the background's nearly all.
    *_, foreground, background = np.array_split(found.picture.pixels[20:, :, 0], 12, axis=1)
    assert (foreground == 128).mean() > 0.8 and (background == 128).mean() < 0.05


def test_the_oracle_alone_learns_few_clips_as_images_with_frames_for_channels():
    clips = np.random.default_rng(0).standard_normal((3, 4, 12, 14, 1))
    options = {"atoms": 5, "patch": 3, "stride": 1, "lam": 0.5, "scale": 1, "dtype": "float64"}
    machine = neuro.train_forecaster(clips, past=3, differences=False, muggle_weight=0, **options)
    model = neuro.learn(np.moveaxis(clips[..., 0], 1, -1), local_mean=0, **options)
    assert 10 < len(machine.energies) < 300
    assert_allclose(machine.dictionary, model.dictionary, atol=1e-9)
