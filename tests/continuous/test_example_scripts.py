"""The examples about densities do what their text says."""

import runpy
from pathlib import Path

import pytest
from pytest import approx

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(name):
        names = runpy.run_path(str(EXAMPLES / f"{name}.py"))
        assert Path(f"{name}.png").read_bytes().startswith(b"\x89PNG")
        return names

    return run


def test_the_prior_has_the_experts_quantiles(run):
    assert run("expert_prior")["stepped"].ppf([0.1, 0.5, 0.9]) == approx([3, 8, 15])


def test_tempering_repairs_the_sensor_and_only_a_budget_stops_the_liar(run):
    results = run("noisy_sensor")["results"]
    assert results["noisy sensor", "gamma = 1/16"].stat("var(x)") == approx(4 / 26)
    assert results["lying source", "gamma = 1/16"].stat("mean(x)") > 34
    assert results["lying source", "budget = 0.5"].stat("mean(x)") <= 22
