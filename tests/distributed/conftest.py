import pytest

distributed = pytest.importorskip("distributed")


def two_workers():
    """Two worker processes. Every port, the scheduler's web one too, is on the loopback address."""
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=50,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


client = pytest.fixture(two_workers, scope="module", name="client")
# For a test that kills a worker, which Dask does not always start again.
own_client = pytest.fixture(two_workers, name="own_client")


@pytest.fixture
def in_process():
    """The same graphs without a cluster, which is quicker for trying many settings."""
    import dask

    with dask.config.set(scheduler="synchronous"):
        yield
