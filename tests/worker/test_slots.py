"""How many slots a worker asks for, and from which queues."""

import math

from hypothesis import given
from hypothesis import strategies as st

from django_durable_queues.limits import Limits
from django_durable_queues.store.claim.asks import Answer
from django_durable_queues.worker.pace import PATIENCE
from django_durable_queues.worker.slots import (
    COROUTINES,
    KEEP,
    MARKS_LAST,
    OFFER,
    QUEUES_AT_ONCE,
    THREADS,
    Served,
    Slots,
)


def serving(threads=16, coroutines=0, workers=1, **queues):
    """A worker that has heard of work on each of these queues."""
    slots = Slots(threads, coroutines)
    for name, limits in queues.items():
        slots.queues[name] = Served(name, Limits(**limits), workers=workers)
        slots.wake(name)
    return slots


def asked(slots, now=0):
    return {ask.queue: ask.total for ask in slots.plan(now)}


def grant(slots, ask, count, room=1000, now=0, marks=None, took=0):
    """Answer a claim with this many `def` workflows."""
    slots.answered(ask, Answer([object()] * count, room, marks), [THREADS] * count, now, took)


def test_each_pool_is_asked_for_its_free_slots():
    (ask,) = serving(3, 5, a={}).plan(0)
    assert (ask.threads, ask.coroutines, ask.total) == (3, 5, 8)


def test_worker_concurrency_covers_both_pools_together():
    slots = serving(16, 20, a={"worker_concurrency": 5})
    slots.take("a", THREADS)
    slots.take("a", COROUTINES)
    assert asked(slots) == {"a": 3}


def test_a_full_worker_asks_again_as_soon_as_a_slot_is_free():
    slots = serving(2, a={})
    grant(slots, *slots.plan(0), 2)
    assert asked(slots) == {}
    slots.release("a", THREADS)
    assert asked(slots) == {"a": 1}


def test_an_empty_queue_is_left_alone_until_it_is_woken():
    slots = serving(a={})
    grant(slots, *slots.plan(0), 1)
    slots.release("a", THREADS)
    assert (asked(slots), slots.next_look(0)) == ({}, math.inf)
    slots.wake("a")
    assert asked(slots) == {"a": 16}


def test_a_queue_with_no_work_for_one_pool_is_still_asked_for_the_other():
    slots = serving(1, 5, a={})
    grant(slots, *slots.plan(0), 1)
    assert asked(slots) == {}
    slots.release("a", THREADS)
    assert [(ask.threads, ask.coroutines) for ask in slots.plan(0)] == [(1, 0)]


def test_a_full_shared_queue_is_asked_again_when_this_worker_frees_a_slot():
    slots = serving(a={"concurrency": 10})
    grant(slots, *slots.plan(0), 2, room=2)
    assert asked(slots) == {}
    slots.release("a", THREADS)
    assert asked(slots) == {"a": 9}


def test_a_full_answer_makes_up_for_a_short_one_before_it():
    slots = serving(48, a={})
    slots.queues["a"].backlog = True
    (first,) = slots.plan(0)
    (second,) = slots.plan(0, sent=[first])
    grant(slots, first, 3)
    grant(slots, second, 24)
    assert asked(slots) == {"a": 21}


def test_a_hint_for_a_queue_that_is_not_served_asks_for_nothing():
    slots = serving()
    slots.wake("other")
    assert asked(slots) == asked(slots, 1) == {}


def test_free_slots_are_split_evenly_and_what_one_queue_cannot_use_goes_to_the_rest():
    slots = serving(11, a={}, b={}, c={"worker_concurrency": 1})
    assert asked(slots) == {"a": 5, "b": 5, "c": 1}


def test_the_next_free_thread_goes_to_the_queue_that_runs_the_least():
    slots = serving(4, busy={}, small={})
    for _ in range(3):
        slots.take("busy", THREADS)
    assert asked(slots) == {"small": 1}


def test_queues_take_turns_at_a_single_thread():
    names = [f"q{n}" for n in range(3 * QUEUES_AT_ONCE)]
    slots = serving(1, **{name: {} for name in names})
    order = []
    for _ in range(2 * len(names)):
        (ask,) = slots.plan(0)
        grant(slots, ask, 1)
        slots.release(ask.queue, THREADS)
        order.append(ask.queue)
    assert sorted(order[: len(names)]) == sorted(order[len(names) :]) == sorted(names)


def test_a_worker_takes_its_share_and_then_what_the_others_leave():
    slots = serving(workers=3, a={"concurrency": 10})
    assert asked(slots) == {"a": 4}
    grant(slots, *slots.plan(0), 4, room=10)
    assert (asked(slots), slots.next_look(0)) == ({}, OFFER)
    assert asked(slots, OFFER) == {"a": 6}


def test_slots_beyond_a_share_are_offered_again():
    slots = serving(workers=2, a={"concurrency": 10})
    grant(slots, *slots.plan(0), 5, room=10)
    slots.plan(0)
    grant(slots, *slots.plan(OFFER), 5, room=5)
    slots.release("a", THREADS)
    assert asked(slots, KEEP) == {"a": 1}
    assert asked(slots, OFFER + KEEP) == {}


def test_only_running_work_under_a_shared_limit_counts_as_shared():
    slots = serving(local={"worker_concurrency": 2}, shared={"concurrency": 2})
    slots.take("local", THREADS)
    assert not slots.holds_shared
    slots.take("shared", THREADS)
    assert slots.holds_shared
    slots.release("shared", THREADS)
    assert not slots.holds_shared


def test_marks_are_dropped_when_they_are_old_or_the_queue_is_woken():
    slots = serving(1, a={})
    grant(slots, *slots.plan(0), 1, marks="marks")
    slots.release("a", THREADS)
    assert [slots.plan(now)[0].marks for now in (0, MARKS_LAST)] == ["marks", None]
    slots.wake("a")
    assert slots.plan(0)[0].marks is None


def after_searches(*costs, coroutines=1):
    """A worker with a backlog, which has just heard of more work."""
    slots = serving(1, coroutines, a={})
    for cost in costs:
        grant(slots, *slots.plan(0), 1, marks="marks", took=cost)
        slots.release("a", THREADS)
        slots.wake("a")
    return slots


def test_a_search_that_stays_slow_is_put_off_while_there_is_work_beyond_the_marks():
    slots = after_searches(1, 1, 1)
    assert [slots.plan(now)[0].marks for now in (PATIENCE - 0.1, PATIENCE)] == ["marks", None]


def test_a_search_that_is_slow_now_and_then_is_not_put_off():
    assert after_searches(1, 0, 1, 1).plan(0)[0].marks is None


def test_a_search_that_was_put_off_comes_before_the_worker_rests():
    slots = after_searches(1, 1, 1)
    grant(slots, *slots.plan(1), 0, now=1, marks="marks")
    (search,) = slots.plan(1)
    assert search.marks is None
    grant(slots, search, 0, now=2, marks="{}", took=1)
    assert asked(slots, 2) == {}


def test_a_search_that_was_put_off_is_not_forgotten_while_the_other_pool_is_full():
    slots = after_searches(1, 1, 1, coroutines=0)
    grant(slots, *slots.plan(1), 0, now=1, marks="marks")
    assert (asked(slots, 1), slots.next_look(1)) == ({}, PATIENCE)
    assert slots.plan(PATIENCE)[0].marks is None


limit = st.none() | st.integers(1, 12)


@given(
    st.integers(1, 30),
    st.integers(1, 4),
    st.lists(st.tuples(limit, limit), min_size=1, max_size=8),
)
def test_a_backlog_fills_every_slot_that_the_limits_allow_and_no_more(threads, workers, limits):
    queues = {
        f"q{n}": {"concurrency": shared, "worker_concurrency": local}
        for n, (shared, local) in enumerate(limits)
    }
    caps = {name: min(filter(None, [*each.values(), threads])) for name, each in queues.items()}
    slots, now = serving(threads, workers=workers, **queues), 0
    while now < math.inf:
        asks = slots.plan(now)
        for ask in asks:
            grant(slots, ask, ask.total, now=now)
        if not asks:
            now = slots.next_look(now) + 1e-9
    assert all(slots.queues[name].running <= cap for name, cap in caps.items())
    assert slots.free[THREADS] == max(0, threads - sum(caps.values()))
