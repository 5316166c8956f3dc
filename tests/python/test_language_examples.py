"""The programs in the matrix language give what their twins in NumPy give."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

SOURCES = Path(__file__).resolve().parents[2] / "apps" / "examples" / "language"
PROGRAMS = Path(os.environ["PLAIT_COMMAND"]).parent


def result_of(*words):
    output = subprocess.check_output(list(map(str, words)), text=True)
    return float(output.split()[0])


def expect_same(name, *arguments, launcher=(), tolerance=1e-10):
    ours = result_of(*launcher, PROGRAMS / f"example_{name}", *arguments)
    theirs = result_of(sys.executable, SOURCES / f"{name}.py", *arguments)
    assert ours == pytest.approx(theirs, rel=tolerance)


@pytest.fixture
def blobs(tmp_path):
    random = np.random.default_rng(0)
    rows = random.standard_normal((1001, 7)) @ random.standard_normal((7, 7)) / 3
    np.save(tmp_path / "x.npy", rows + 3 * np.eye(7)[random.integers(3, size=1001)])
    return tmp_path / "x.npy"


@pytest.mark.parametrize("ranks", [1, 3])
def test_gaussian_mixture(blobs, ranks):
    launcher = os.environ.get("PLAIT_MPIEXEC")
    if ranks > 1 and not launcher:
        pytest.skip("this build has no MPI")
    expect_same("gaussian_mixture", blobs, 3, 8, launcher=[launcher, "-n", ranks] * (ranks > 1))


def test_randomised_svd(tmp_path):
    # The twins draw other vectors, so they agree as far as both have converged.
    random = np.random.default_rng(0)
    a = (random.standard_normal((300, 40)) * 0.7 ** np.arange(40)) @ random.random((40, 90))
    np.save(tmp_path / "a.npy", a)
    expect_same("randomised_svd", tmp_path / "a.npy", 6, tolerance=1e-9)


def test_nearest_neighbours(blobs, tmp_path):
    np.save(tmp_path / "q.npy", np.random.default_rng(1).standard_normal((200, 7)))
    expect_same("nearest_neighbours", blobs, tmp_path / "q.npy", 5, tolerance=0)


@pytest.mark.parametrize("program", sorted(SOURCES.glob("*.cpp")), ids=lambda path: path.stem)
def test_a_program_has_at_most_twice_the_lines_of_its_twin(program):
    def lines(path):
        return sum(bool(line.strip()) for line in path.read_text().splitlines())

    assert lines(program) <= 2 * lines(program.with_suffix(".py"))
