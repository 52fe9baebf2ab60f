import math
import time

import pytest

from django_durable_queues.store.wake import CHANGED, SURVEY, WINDOW
from django_durable_queues.worker.dequeue import Dequeuer
from django_durable_queues.worker.echoes import Echoes
from django_durable_queues.worker.options import Options
from django_durable_queues.worker.slots import Served
from tests.support.concurrent import in_background


def test_each_hint_comes_back_once_a_window_after_it_was_last_heard():
    echoes = Echoes()
    assert echoes.due(["a", "b"], 0) == echoes.due(["b"], WINDOW / 2) == []
    assert echoes.next_at == WINDOW
    assert echoes.due([], WINDOW) == ["a"]
    assert echoes.due([], 2 * WINDOW) == ["b"]
    assert (echoes.due([], 10), echoes.next_at) == ([], math.inf)


@pytest.mark.parametrize("hint", [SURVEY, CHANGED, "default"])
def test_a_look_that_comes_early_does_not_replace_the_one_after_a_hint(transactional_db, hint):
    def looks_again():
        worker, now = Dequeuer("worker", Options(), None), time.monotonic()
        worker.slots.queues["default"] = Served("default")
        worker.link.connect()
        worker.link.hints.add(hint)
        worker.hear(now)
        # As a survey and a claim leave it when they have found nothing.
        worker.survey_at = math.inf
        worker.slots.ready.clear()
        worker.slots.timers.clear()
        assert worker.rest(True, now) == pytest.approx(WINDOW)
        worker.hear(now + WINDOW)
        return bool(worker.slots.ready) if hint == "default" else worker.survey_at <= now

    assert in_background(looks_again).result(30)
