import pytest

from tests.privacy.shop import Shop


@pytest.fixture
def keeper(transactional_db, tmp_path):
    return Shop(tmp_path)
