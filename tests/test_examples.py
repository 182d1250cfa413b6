import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("*.py"))


def write_auto_mpg_file(path):
    """Write synthetic rows in Auto MPG's format: 20 usable, one without horsepower and one after 1973."""
    cars = [
        (f"{60 + 7 * index + index % 3 * 9}.0", 1900 + 137 * index, 70 + index % 4) for index in range(20)
    ]
    cars += [("?", 2500, 71), ("90.0", 2600, 74)]
    lines = (
        f'20.0   4   120.0   {power}   {pounds}.   15.0   {year}  1\t"a car"\n'
        for power, pounds, year in cars
    )
    path.write_text("".join(lines))
    return str(path)


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_example_saves_non_blank_figure(example, tmp_path, monkeypatch, capsys):
    figure_path = tmp_path / "figure.png"
    data_arguments = [write_auto_mpg_file(tmp_path / "cars.data")] if example.stem == "auto_mpg" else []
    monkeypatch.setattr(sys, "argv", [str(example), *data_arguments, "--out", str(figure_path)])
    runpy.run_path(str(example), run_name="__main__")
    assert np.ptp(imread(figure_path)[..., :3]) > 0.5
    if data_arguments:
        assert capsys.readouterr().out.startswith("20 cars")
