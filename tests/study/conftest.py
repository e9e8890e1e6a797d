import pytest

from foldwise import study


@pytest.fixture(scope="session")
def paper():
    """The paper's 17,000 runs."""
    return study.run()


@pytest.fixture(scope="session")
def small():
    return study.run(runs=200, sweep_runs=16, seed=5)
