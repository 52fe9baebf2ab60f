import pytest

from tests.app.workflows import inline


@pytest.fixture(autouse=True)
def done():
    inline.done.clear()
    return inline.done


@pytest.fixture(params=["db", "transactional_db"])
def any_db(request):
    request.getfixturevalue(request.param)
