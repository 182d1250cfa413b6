import pytest

from tests.support.broker import Broker


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path) as running_broker:
        yield running_broker


@pytest.fixture
def state_path(tmp_path):
    return tmp_path / "state.db"
