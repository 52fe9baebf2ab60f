from django_durable_queues.limits import Limits


def test_a_limit_of_a_later_release_is_ignored():
    stored = {"concurrency": 3, "zone_concurrency": {"north": 1}}
    assert Limits.from_json(stored) == Limits(concurrency=3)
    assert Limits.strictest([stored, stored | {"concurrency": 2}]) == Limits(concurrency=2)
    assert Limits(concurrency=9).overridden(stored) == Limits(concurrency=3)
