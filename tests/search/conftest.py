import pytest

from tests.search.catalogs import finder_in, model_files


@pytest.fixture
async def lexical(tmp_path):
    async with finder_in(tmp_path, ranker="bm25") as finder:
        yield finder


@pytest.fixture
async def hybrid(tmp_path):
    model_files()
    async with finder_in(tmp_path) as finder:
        yield finder
