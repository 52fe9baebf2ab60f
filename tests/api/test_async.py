"""The async twins."""

from functools import partial

import pytest
from asgiref.sync import async_to_sync, sync_to_async
from django.db import transaction
from django.db.transaction import TransactionManagementError

from django_durable_queues import (
    WorkflowCancelled,
    WorkflowFailed,
    WorkflowNotFound,
    aenqueue,
    aenqueue_many,
    aget_handle,
    arguments,
    remote,
)
from django_durable_queues.models import WorkflowStatus
from tests.app.workflows.basic import aecho, echo
from tests.support.claimant import Claimant, handle_in, ids

pytestmark = pytest.mark.django_db(transaction=True)


def test_each_way_to_enqueue_has_a_twin():
    async def enqueue_all():
        return [
            await echo.aenqueue(0),
            await aenqueue(aecho, 1),
            *await echo.aenqueue_many([(2,), (3,)]),
            *await aenqueue_many([aecho.prepare(4)]),
        ]

    handles = async_to_sync(enqueue_all)()
    claimed = Claimant().claim(total=5)
    assert ids(claimed) == ids(handles)
    assert [arguments.decode(each.arguments)[0] for each in claimed] == [[n] for n in range(5)]


def test_each_method_of_a_handle_has_a_twin():
    id, worker = echo.enqueue().id, Claimant()

    async def follow():
        handle = await aget_handle(id)
        with pytest.raises(TimeoutError, match=id):
            await handle.aresult(0.01)
        assert await handle.acancel()
        assert await handle.astatus() == "cancelled"
        with pytest.raises(WorkflowCancelled):
            await handle.aresult()
        assert await handle.aretry()
        await sync_to_async(lambda: worker.succeed(worker.claim()[0], "done"))()
        return await handle.aresult()

    assert async_to_sync(follow)() == "done"


def test_the_twins_raise_the_same_errors():
    with pytest.raises(WorkflowFailed, match="ValueError: boom"):
        async_to_sync(handle_in("failed", echo).aresult)()
    with pytest.raises(WorkflowNotFound, match="not a workflow id"):
        async_to_sync(aget_handle)("nonsense")
    with pytest.raises(TypeError, match="too many positional arguments"):
        async_to_sync(echo.aenqueue)(1, 2)


def test_the_twins_join_the_transaction_of_their_synchronous_caller():
    with transaction.atomic():
        handle = async_to_sync(echo.aenqueue)()
        with pytest.raises(TransactionManagementError):
            async_to_sync(handle.aresult)()
        transaction.set_rollback(True)
    assert not WorkflowStatus.objects.exists()


def test_an_argument_may_have_any_name():
    keywords = {"self": 1, "function": 2}
    handle = async_to_sync(partial(remote("any", "default").aenqueue, **keywords))()
    assert arguments.decode(WorkflowStatus.objects.get(id=handle.id).arguments)[1] == keywords
