"""Spreads the folds over a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from joblib import parallel_config

from crimpwatch_shared.errors import InputError

_CLUSTER_WAIT_S = 15
"""Long enough for a scheduler or a worker that was started just before."""


@contextmanager
def on_cluster(scheduler: str) -> Iterator[None]:
    """Send joblib's work to the Dask cluster."""
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError('--scheduler needs Dask. In the checkout, run: pip install ".[cluster]"') from error
    try:
        client = Client(scheduler, timeout=_CLUSTER_WAIT_S)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"{scheduler}: no Dask scheduler answers. Give --scheduler the tcp://HOST:PORT of a running one."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_CLUSTER_WAIT_S)
        except TimeoutError as error:
            raise InputError(
                f"{scheduler}: the cluster has no workers. Start `dask worker` for it."
            ) from error
        with parallel_config(backend="dask"):
            yield
