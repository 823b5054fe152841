import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from leastsurprise.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples" / "data"


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run the command line in a folder that holds the schools and their margins."""
    for name in "schools.csv", "school_margins.csv":
        shutil.copy(EXAMPLES / name, tmp_path)
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return run
