from contextlib import closing

import pytest

from svr_online.service.state.store import Store
from tests.notifications.site import HOUR, Site


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path / "state.db")) as store:
        yield store


@pytest.fixture
def site(store):
    """A house that has been at 4 °C for two hours."""
    site = Site(store)
    site.hold_temperature(4, 2 * HOUR)
    return site
