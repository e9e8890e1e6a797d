import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="module")
def _one_blas_thread():
    """The simulations multiply small matrices, for which more threads only spin."""
    with threadpool_limits(1):
        yield
