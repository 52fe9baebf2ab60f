import pytest


@pytest.fixture(params=["db", "transactional_db"])
def any_db(request):
    request.getfixturevalue(request.param)
