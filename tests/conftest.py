"""Fixtures that several test files share."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of benchmark data. Tests that ask for it skip when it is absent."""
    folder = os.environ.get("HGNET_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs benchmark data: set HGNET_DATA to its folder")
    return Path(folder)


@pytest.fixture(scope="session")
def cases_dir():
    return Path(__file__).parent / "cases"


@pytest.fixture(scope="session")
def extractor():
    from hgnet_mgnn import Extractor

    return Extractor.from_pretrained()


@pytest.fixture(scope="session")
def scheduler():
    """The address of a real Dask scheduler on 127.0.0.1 with two worker processes."""
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0", memory_limit=0
    ) as cluster:
        yield cluster.scheduler_address
