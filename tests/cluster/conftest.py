import pytest
from distributed import Client

from benchmarks.loopback import LoopbackCluster

# The cluster outlives these tests, and its timers would otherwise use a seventh of a core.
IDLE_ENVIRONMENT = {
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "60s",
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
}


@pytest.fixture(scope="session")
def loopback():
    with LoopbackCluster(environment=IDLE_ENVIRONMENT) as cluster:
        yield cluster


@pytest.fixture
def address(loopback):
    """The address of a two-worker cluster with no client connected."""
    with Client(loopback.address) as client:
        client.wait_for_workers(2, timeout=60)
    return loopback.address


@pytest.fixture
def client(address):
    with Client(address) as client:
        yield client
