import os
import subprocess
import sys
from pathlib import Path

import plait
import pytest


def test_three_ranks_get_the_results_of_one():
    if not plait.build_info()["mpi"]:
        pytest.skip("built without MPI")
    program = Path(__file__).with_name("on_ranks.py")
    line = [os.environ["PLAIT_MPIEXEC"], "-n", "3", sys.executable, "-m", "mpi4py", program]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(line, capture_output=True, text=True, timeout=600, env=environment)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("passed") == 3


def test_something_else_is_no_communicator(digits):
    with pytest.raises(TypeError, match="mpi4py"):
        plait.ml.KMeans().fit(digits[0], comm=3)
