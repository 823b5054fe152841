"""The examples run from any folder and print the published answers."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(name):
        return runpy.run_path(str(EXAMPLES / name), run_name="__main__"), capsys.readouterr().out

    return run


def test_the_die_by_hand_agrees_with_the_library(run):
    names, printed = run("die.py")
    assert names["die"].probabilities == pytest.approx(names["by_hand"], abs=1e-9)
    assert "r = 1.190804" in printed
    assert "The library: lambda = 0.174629" in printed
    assert Path("die.png").read_bytes().startswith(b"\x89PNG")


def test_weighting_the_schools_brings_the_mean_score_near_the_truth(run):
    _, printed = run("schools.py")
    assert [line.split()[-1] for line in printed.splitlines()[-3:]] == ["644.2", "664.0", "664.7"]
    assert "663.996" in Path("schools.html").read_text(encoding="utf-8")
