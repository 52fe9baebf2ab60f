"""Three limits, observed from inside the bodies while a worker is killed"""

import os
import signal
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import accumulate, groupby

from django.utils import timezone

from django_durable_queues import get_handle
from testproject.demo.scenes import Finding
from testproject.demo.site import Site
from testproject.shop.models import Run
from testproject.shop.workflows import heavy, limited, serial

REPORTS = 90
SUPPLIER_CALLS = 100
EVENTS = 40


def play(site: Site) -> Iterator[Finding]:
    print(f"  Posting {REPORTS} reports, {SUPPLIER_CALLS} supplier calls and {EVENTS} events.")
    ids = site.post("/reports", count=REPORTS)["ids"]
    ids += site.post("/supplier-calls", count=SUPPLIER_CALLS)["ids"]
    event_ids = [site.post("/events", event=f"event {n + 1}")["id"] for n in range(EVENTS)]
    ids += event_ids

    killed_pid, killed_at = kill_a_worker(site)
    site.wait_until_ended(ids)

    runs = list(Run.objects.filter(workflow_id__in=ids))
    yield nothing_lost(ids, runs)
    cut_off = [run for run in runs if run.ended_at is None]
    yield recovered(cut_off, runs, killed_pid)
    for run in cut_off:
        run.ended_at = max(run.started_at, killed_at)
    yield limit_in_each_process([run for run in runs if run.queue == heavy.name])
    yield limit_across_processes([run for run in runs if run.queue == limited.name])
    yield one_at_a_time([run for run in runs if run.queue == serial.name], event_ids)


def kill_a_worker(site: Site) -> tuple[int, datetime]:
    """Kill the worker whose loss matters most: the one that holds the sequential queue's turn."""
    events = Run.objects.filter(queue=serial.name)
    site.wait_until("the first events to run", lambda: events.count() >= EVENTS // 3)
    run = site.wait_until("an event to be running", events.filter(ended_at=None).first)
    killed_at = timezone.now()
    os.kill(run.pid, signal.SIGKILL)
    print(f"  Killed worker {run.pid} with SIGKILL during {run.subject}.\n")
    return run.pid, killed_at


def nothing_lost(ids: list[str], runs: list[Run]) -> Finding:
    finished = {run.workflow_id for run in runs if run.ended_at}
    done = sum(get_handle(id).status() == "succeeded" for id in finished)
    return Finding("nothing lost", f"{done} of {len(ids)} workflows succeeded", done == len(ids))


def recovered(cut_off: list[Run], runs: list[Run], killed_pid: int) -> Finding:
    finished = {run.workflow_id for run in runs if run.ended_at}
    resumed = sum(run.pid == killed_pid and run.workflow_id in finished for run in cut_off)
    observed = f"{len(cut_off)} bodies were cut off, and other workers finished {resumed}"
    return Finding("recovery", observed, resumed == len(cut_off))


def limit_in_each_process(runs: list[Run]) -> Finding:
    most = max(peak(run for run in runs if run.pid == pid) for pid in {run.pid for run in runs})
    observed = f"peak of {most} in one process, and {peak(runs)} across all"
    return Finding("worker_concurrency=5", observed, most == 5)


def limit_across_processes(runs: list[Run]) -> Finding:
    observed = f"peak of {peak(runs)} across {len({run.pid for run in runs})} processes"
    return Finding("concurrency=10", observed, peak(runs) == 10)


def one_at_a_time(runs: list[Run], posted: list[str]) -> Finding:
    # An event that was cut off runs again, and must do so before the next one starts.
    in_order = [id for id, _ in groupby(run.workflow_id for run in runs)] == posted
    observed = f"peak of {peak(runs)}, {len(posted)} events {'in' if in_order else 'out of'} order"
    return Finding("concurrency=1", observed, in_order and peak(runs) == 1)


def peak(runs: Iterable[Run]) -> int:
    """The most runs that were in progress at one moment."""
    changes = sorted(each for run in runs for each in [(run.started_at, 1), (run.ended_at, -1)])
    return max(accumulate(change for _, change in changes), default=0)
