import pytest

from tests.support.guarded import connect, guarded, visit  # noqa: F401
from tests.support.websites import resolver, website  # noqa: F401


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    """The environment of a gateway on each kind of database."""
    return (
        {"TOOLBOOTH_DATABASE_URL": request.getfixturevalue("migrated_postgres_url")}
        if request.param == "postgresql"
        else {}
    )
