import pytest

from django_durable_queues.store import db, planner

pytestmark = pytest.mark.django_db(transaction=True)


def settings():
    return db.execute("SELECT current_setting('jit'), current_setting('enable_seqscan')")[0]


@pytest.mark.parametrize("own", ["on", "off"])
def test_a_callers_transaction_gets_its_own_settings_back(own):
    with db.atomic():
        db.execute(f"SET LOCAL jit = {own}; SET LOCAL enable_seqscan = {own}")
        with planner.by_index():
            assert settings() == ("off", "off")
        assert settings() == (own, own)
