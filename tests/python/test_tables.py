"""Tables with decimals, money, dates and identifiers: modelled well, and given back unchanged."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import plait
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from plait.circuits import DensityEstimator, Imputer
from scipy import stats
from sklearn import datasets
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def fitted(x, **settings):
    return DensityEstimator(effort=0.05, **settings).fit(x)


def test_a_student_layer_is_scipys_multivariate_t():
    whitening = np.array([[2, 0, 0], [1, 1, 0], [-1, 3, 0.5]])
    layer = {"type": "student", "scope": [0, 1, 2], "degrees": 5, "quantities": [{}, {}, {}]}
    packed = whitening[np.tril_indices(3)].tolist()
    layer["params"] = {"location": [[1, 2, 3]], "whitening": [packed], "masses": [[0.5] * 3]}
    Path("m.json").write_text(json.dumps({"num_variables": 3, "output": 0, "layers": [layer]}))
    spread = np.linalg.inv(whitening.T @ whitening)
    x = np.random.default_rng(0).normal(size=(40, 3))
    x[np.random.default_rng(1).random(x.shape) < 0.3] = np.nan
    x = x[~np.isnan(x).all(axis=1)]
    expected = [
        stats.multivariate_t(np.arange(1, 4)[o], spread[o][:, o], df=5).logpdf(row[o])
        for row, o in zip(x, ~np.isnan(x), strict=True)
    ]
    assert_allclose(plait.load("m.json", "float64").score_samples(x), expected, 1e-10)
    assert_allclose(plait.load("m.json", "float32").score_samples(x), expected, 1e-4)


def test_correlated_columns_beat_one_full_gaussian():
    x = np.random.default_rng(0).permutation(datasets.load_breast_cancer().data)
    gaussian = stats.multivariate_normal(x[:456].mean(0), np.cov(x[:456].T), allow_singular=True)
    assert fitted(x[:456]).score(x[456:]) > gaussian.logpdf(x[456:]).mean() + 5


def test_no_density_is_narrower_than_the_recording_step():
    random = np.random.default_rng(0)
    ages = np.concatenate([random.choice([22, 23, 30, 45, 46], 570), random.random(30) * 50])
    model = fitted(np.c_[ages, random.normal(size=600)])
    at = model.score_samples([[22, np.nan], [22.01, np.nan], [22.5, np.nan]])
    assert at[0] == pytest.approx(at[1], abs=0.05)
    assert at[2] > at[0] - 2


def test_samples_keep_bounds_masses_and_steps():
    random = np.random.default_rng(0)
    tolls = np.where(random.random(900) < 0.9, 0, random.gamma(2, 3, 900)).round(2)
    x = np.c_[tolls, random.lognormal(size=900).round(1), random.random(900)]
    drawn = fitted(x, dtype="float64").sample(4000, random_state=0)
    assert drawn.min() >= 0
    assert drawn[:, 2].max() <= 1
    assert (drawn[:, 0] == 0).mean() == pytest.approx(0.9, abs=0.03)
    assert_array_equal(drawn[:, 1], drawn[:, 1].round(1))
    assert stats.ks_2samp(drawn[:, 1], x[:, 1]).statistic < 0.06


def test_one_stray_value_neither_spreads_the_samples_nor_passes():
    x = np.append(np.random.default_rng(0).normal(size=500), 999999999)[:, None]
    with pytest.warns(UserWarning, match="1 value far outside"):
        model = fitted(x)
    assert model.sample(3000, random_state=0).std() == pytest.approx(1, abs=0.15)
    assert model.score_samples(x).argmin() == 500


@pytest.mark.parametrize("mean", [1, 20])
def test_impossible_values_rank_last(mean):
    model = fitted(np.random.default_rng(0).poisson(mean, (500, 1)))
    scores = model.score_samples([[-5], [2.5], [60], [200]])
    assert np.isfinite(scores).all()
    assert scores[:2].max() < scores[2:].min()


@pytest.fixture(scope="module")
def visits():
    random = np.random.default_rng(0)
    days = random.integers(365, size=300)
    frame = pd.DataFrame(
        {
            "email": [f"p{i % 100}@example.org" for i in range(300)],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"),
            7: pd.Categorical(np.where(days < 180, 2, 500)),
            "visits": pd.array(random.poisson(30, 300), "Int32"),
            "paid": pd.array(days % 3 > 0, "boolean"),
            "fee": np.float32(days / 10 + random.normal(20, 1, 300)).round(2),
            "note": np.nan,
        }
    )
    return frame, fitted(frame)


def test_kinds_follow_the_dtypes_and_identifiers_stay_out(visits):
    frame, model = visits
    assert list(model.column_kinds_.values()) == [
        "left-out",
        "time",
        "category",
        "count",
        "count",
        "real",
        "left-out",
    ]
    drawn = pickle.loads(pickle.dumps(model)).sample(200, random_state=0)
    assert drawn[["email", "note"]].isna().all(axis=None)
    assert drawn.dtypes.iloc[1:].equals(frame.dtypes.iloc[1:])
    assert (drawn["day"] == drawn["day"].dt.normalize()).all()
    model.save("m.h5")
    assert b"example.org" not in Path("m.h5").read_bytes() + pickle.dumps(model)
    kept = fitted(frame, column_kinds={"email": "category"})
    assert kept.sample(5)["email"].isin(frame["email"]).all()


def test_the_next_day_is_likelier_than_the_year_2199(visits):
    frame, model = visits
    rows = frame.iloc[[frame["day"].argmax()] * 2]
    next_day, far_off = model.score_samples(rows.assign(day=["2025-01-01", "2199-01-01"]))
    assert next_day > far_off + 20


def test_a_frame_comes_back_as_it_was_but_for_its_gaps(visits):
    frame, model = visits
    asked = frame.iloc[:8, ::-1].assign(extra=123456789)
    asked.iloc[:6, 1:6] = asked.iloc[:6, 1:6].mask(np.eye(6, 5, dtype=bool))
    filled = model.impute(asked)
    assert filled.drop(columns="note").notna().all(axis=None)
    assert_frame_equal(filled.mask(asked.isna()), asked)
    assert filled[7].tolist() == frame[7][:8].tolist()
    assert abs(filled["day"][4] - frame["day"][4]) < pd.Timedelta(40, "D")
    as_read = asked.astype({7: float})
    assert_array_equal(model.score_samples(as_read), model.score_samples(asked))
    assert model.impute(as_read)[7].tolist() == frame[7][:8].tolist()


def test_an_array_keeps_the_digits_that_float_lacks():
    x = np.random.default_rng(0).normal(size=(100, 2))
    filled = fitted(x, dtype="float32").impute([[123456789, np.nan], [0.1, 0.2]])
    assert filled[:, 0].tolist() == [123456789, 0.1]


def test_the_command_and_a_frame_agree_on_a_file(visits, command):
    frame, _ = visits
    frame.to_csv("x.csv", index=False)
    report = command(
        "circuit fit --data x.csv --column-kind 7=category --effort 0.05 --output m.h5"
    )
    assert report["left_out"] == ["email", "note"]
    as_text = pd.read_csv("x.csv")
    model = fitted(as_text, column_kinds={"7": "category"})
    assert model.validation_log_likelihood_ == pytest.approx(
        report["validation_log_likelihood"], abs=0.05
    )
    command("circuit complete --model m.h5 --data x.csv --output same.csv")
    assert Path("same.csv").read_text() == Path("x.csv").read_text()
    command("circuit sample --model m.h5 --count 9 --output new.csv")
    for drawn in (pd.read_csv("new.csv"), model.sample(9)):
        assert drawn.dtypes.iloc[1:].equals(as_text.dtypes.iloc[1:])
        assert drawn["day"].str.fullmatch(r"202\d-\d\d-\d\d").all()


def test_the_imputer_works_in_a_pipeline():
    random = np.random.default_rng(0)
    x = random.normal(size=(400, 1)) + random.normal(size=(400, 4)) / 10
    y = x.sum(axis=1)
    frame = pd.DataFrame(np.where(random.random(x.shape) < 0.2, np.nan, x), columns=list("abcd"))
    pipeline = make_pipeline(Imputer(effort=0.05), LinearRegression()).fit(frame[:300], y[:300])
    assert pipeline.score(frame[300:], y[300:]) > 0.97
    assert pipeline[0].get_feature_names_out().tolist() == list("abcd")
