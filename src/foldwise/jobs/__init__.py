"""Map a function over small tasks: in this process, on local cores or on a Dask cluster."""

from foldwise.jobs.workers import Workers

__all__ = ["Workers"]
