"""A real Dask cluster on loopback, and a way to lose one of its workers in mid-run."""

import os
import signal

import pytest


@pytest.fixture(scope="module")  # its threads would disturb the tests that trace memory
def client(tmp_path_factory):
    """A client of two worker processes. It is not Dask's default: pass `scheduler=client`."""
    import dask
    from distributed import Client, LocalCluster

    # Tasks that share a killed worker are suspects too, and must not be given up on.
    settings = {"distributed.scheduler.allowed-failures": 10}
    with (
        dask.config.set(settings),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            local_directory=tmp_path_factory.mktemp("dask"),
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def fatal(client, tmp_path):
    """`fatal(block)` returns `block`, but the first worker to call it is killed on the spot.

    Apply it to one late block of an input (`map_blocks(fatal, meta=...)`), so that finished work
    is lost with the worker. The test fails unless a worker did die.
    """
    marker, tester = str(tmp_path / "killed"), os.getpid()
    client.wait_for_workers(2, timeout=120)

    def kill_once(block):
        if os.getpid() != tester:
            try:
                os.close(os.open(marker, os.O_CREAT | os.O_EXCL))
            except FileExistsError:
                return block
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
        return block

    yield kill_once
    assert os.path.exists(marker), "no worker was killed"
