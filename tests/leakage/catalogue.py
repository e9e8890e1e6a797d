"""Lists of strategies, each with the prices and the grid that it is audited on."""

from dataclasses import dataclass
from typing import Any

from tests.leakage import markets


@dataclass(frozen=True)
class Entry:
    strategy: Any
    market: Any
    grid: dict

    @property
    def name(self):
        return self.strategy.__name__


class Catalogue(list):
    def add(self, market=markets.bars, **grid):
        def register(strategy):
            self.append(Entry(strategy, market, grid))
            return strategy

        return register
