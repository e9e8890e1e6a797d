import json
import shlex
from dataclasses import dataclass

import pytest

from foldwise import sample
from foldwise.cli import main
from tests.tables import random_table


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command line in a folder with prices.csv, edge.csv and noise.csv."""
    monkeypatch.chdir(tmp_path)
    sample.prices()[:900].to_csv("prices.csv")
    for name, mean in (("edge", 0.002), ("noise", 0.0)):
        table = random_table(500, mean=mean).add_prefix("n=")
        table.to_csv(f"{name}.csv", index_label="date")

    def run(line):
        status = main(shlex.split(line))
        return Outcome(status, *capsys.readouterr())

    return run
