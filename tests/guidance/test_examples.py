import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(monkeypatch, name, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")


@pytest.mark.usefixtures("torch")
def test_the_digits_example_draws_both_pictures(monkeypatch, tmp_path):
    pytest.importorskip("sklearn", reason="needs scikit-learn")
    options = "--training-steps", 5, "--sampling-steps", 2, "--folder", tmp_path
    run(monkeypatch, "guided_digits.py", *options)
    assert {path.name for path in tmp_path.iterdir()} == {"digits_grid.png", "digits_tradeoff.png"}


@pytest.mark.usefixtures("transformers")
def test_the_text_example_keeps_to_its_budget(monkeypatch, capsys):
    run(monkeypatch, "guided_text.py", "--tokens", 2)
    printed = capsys.readouterr().out
    assert "gamma=1, budget=None: 0.00 nats" in printed
    assert "gamma=3, budget=0.1: 0.20 nats on 2 tokens" in printed
