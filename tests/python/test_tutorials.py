import runpy
from pathlib import Path

import matplotlib.image
import pytest

TUTORIALS = Path(__file__).parents[2] / "apps" / "examples" / "tutorials"


@pytest.mark.parametrize("strand", ["ml", "circuits", "neuro"])
def test_a_tutorial_reaches_its_figure_and_draws_its_picture(strand, monkeypatch):
    monkeypatch.setattr("sys.argv", [strand])
    runpy.run_path(str(TUTORIALS / f"{strand}.py"), run_name="__main__")
    (picture,) = Path().glob("*.png")
    assert matplotlib.image.imread(picture)[..., 0].std() > 0.1
