"""The package under test is the one on PYTHONPATH, and the command is PLAIT_COMMAND."""

import json
import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from sklearn import datasets


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command():
    """Runs `plait WORDS --json`. Keyword arrays are saved as NAME.npy first."""

    def run(words, **arrays):
        for name, array in arrays.items():
            np.save(name, array)
        line = [os.environ["PLAIT_COMMAND"], *words.split(), "--json"]
        done = subprocess.run(line, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


@pytest.fixture
def script():
    """Runs code in a new interpreter, which must end well."""

    def run(code, **environment):
        line = [sys.executable, "-c", textwrap.dedent(code)]
        done = subprocess.run(
            line, capture_output=True, text=True, timeout=300, env=os.environ | environment
        )
        assert done.returncode == 0, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def digits():
    x, y = datasets.load_digits(return_X_y=True)
    return x[:600] / 16, y[:600]


@pytest.fixture(scope="session")
def photograph():
    return datasets.load_sample_image("flower.jpg")[150:214, 250:314]
