"""The faults. Each lasts for as long as its function runs, and leaves its target working."""

import signal
import time

from django.db import connection

from tests.chaos import records
from tests.chaos.app import workflows
from tests.chaos.enqueuer import insist, submit
from tests.chaos.world import signal_group, wait_for
from tests.support.cluster import Cluster

LEASE = workflows.LEASE
# By the kind of target: each fault's function and its weight.
FAULTS = {"host": {}, "database": {}, "enqueuer": {}, "body": {}}

# A statement that would write fails as it does when no file can be extended.
FULL_DISK = """
CREATE SEQUENCE disk_is_full MINVALUE 0;
GRANT ALL ON disk_is_full TO app;
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN RAISE disk_full USING MESSAGE = 'No space left on device'; END $$;
DO $$ DECLARE name text; BEGIN
    FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'public' LOOP
        EXECUTE format('CREATE TRIGGER refuse BEFORE INSERT OR UPDATE ON %I
            WHEN (pg_sequence_last_value(''disk_is_full'') = 1) EXECUTE FUNCTION refuse()', name);
    END LOOP;
END $$"""
TERMINATE = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'app'"


class NoTargetError(Exception):
    """The fault could not be caused just now, and so is not counted."""


def fault(*targets, weight=1):
    def register(function):
        for target in targets:
            FAULTS[target][function.__name__] = function, weight
        return function

    return register


def _a_while(random):
    """Mostly well within a lease, and sometimes well past it."""
    return LEASE * (random.uniform(0.05, 0.4) if random.random() < 0.6 else random.uniform(1, 1.7))


def _workers(host):
    if not (workers := wait_for(lambda: host.workers, LEASE)):
        raise NoTargetError
    return workers


def _await_supervisor(host):
    """Until it has loaded the project it recovers nothing, and a fault would hit nothing."""
    assert wait_for(lambda: host.workers, 120)


@fault("host", weight=3)
def kill_worker(host, random):
    signal_group(pid := random.choice(_workers(host)))
    records.write("killed", pid, host.name)


@fault("host")
def kill_supervisor(host, random):
    workers = host.workers
    host.supervisor.kill()
    host.supervisor.wait()
    for pid in workers:
        records.write("killed", pid)
    _await_supervisor(host.start())


@fault("host")
def kill_host(host, random):
    host.supervisor.send_signal(signal.SIGSTOP)
    for pid in host.workers:
        signal_group(pid)
    kill_supervisor(host, random)


def _freeze(supervisors, workers, seconds):
    def send(number):
        for supervisor in supervisors:
            supervisor.send_signal(number)
        for pid in workers:
            signal_group(pid, number)

    began = time.monotonic()
    send(signal.SIGSTOP)
    time.sleep(seconds)
    send(signal.SIGCONT)
    for pid in workers if supervisors else ():
        records.write("thawed", pid, began)


@fault("host")
def freeze_worker(host, random):
    _freeze([], [random.choice(_workers(host))], _a_while(random))


@fault("host")
def freeze_supervisor(host, random):
    _freeze([host.supervisor], [], _a_while(random))


@fault("host")
def freeze_host(host, random):
    _freeze([host.supervisor], _workers(host), _a_while(random))


@fault("host")
def deploy(host, random):
    """The new release starts while the old one drains."""
    old = host.supervisor
    host.variables["RELEASE"] = str(int(host.variables["RELEASE"]) + 1)
    host.start()
    old.terminate()
    old.wait(120)
    _await_supervisor(host)


@fault("host")
def wrong_clock(host, random):
    """It stays wrong until this fault next comes to the host."""
    host.variables["CLOCK_ERROR"] = str(random.choice([-30, -5, 5, 30]) * 3600)
    deploy(host, random)


@fault("host", "enqueuer")
def delay(host, random):
    host.proxy.delay = random.uniform(0.005, 0.1)
    time.sleep(random.uniform(0.2, 1))
    host.proxy.delay = 0


@fault("host", "enqueuer", weight=2)
def reset(host, random):
    if not host.proxy.flows:
        raise NoTargetError
    host.proxy.reset(lambda flow: not flow.silent)


@fault("host")
def partition(host, random):
    """Nothing passes, and then all that was held back does."""
    host.proxy.flowing.clear()
    time.sleep(LEASE * random.uniform(0.8, 1.8))
    host.proxy.flowing.set()


@fault("host")
def silence(host, random):
    """A body may wait for any query, so its connections are reset in the end, as TCP would."""
    host.proxy.silence()
    time.sleep(LEASE / 2)
    host.proxy.reset(lambda flow: flow.silent and not flow.is_own)


def _spring(proxy):
    if not wait_for(lambda: proxy.trap is None, LEASE / 2, 0.01):
        proxy.trap = None
        raise NoTargetError


@fault("host", "enqueuer", weight=3)
def lose_reply(host, random):
    """A worker's own statements, whose names begin alike, commit with no word of it."""
    host.proxy.lose_a_reply(random.choice([b"COMMIT", b"dq_" if host.flags else b"COMMIT"]))
    _spring(host.proxy)


@fault("host")
def cut_request(host, random):
    host.proxy.cut_a_request()
    _spring(host.proxy)


@fault("host")
def late_request(host, random):
    host.proxy.hold_a_request(LEASE * random.uniform(0.8, 1.5))
    _spring(host.proxy)


@fault("database")
def restart(world, random):
    world.cluster.restart("fast")


@fault("database")
def crash(world, random):
    world.cluster.restart("immediate")


@fault("database")
def fail_over(world, random):
    old = world.cluster
    standby = world.enter_context(Cluster(fsync=False, primary=old))
    world.sql("ALTER SYSTEM SET synchronous_standby_names = '*'", "SELECT pg_reload_conf()")
    assert wait_for(lambda: world.count("pg_stat_replication WHERE sync_state = 'sync'"), 60)
    time.sleep(0.5)
    # Once this has returned, the standby has all that was committed before it was synchronous.
    world.sql("CREATE TABLE barrier (); DROP TABLE barrier")
    old.stop("immediate")
    world.cluster = standby
    world.sql("SELECT pg_promote()")


@fault("database", weight=2)
def terminate_backends(world, random):
    world.sql(f"SELECT setseed({random.random()})", f"{TERMINATE} AND random() < 0.5")


@fault("database")
def exhaust_connections(world, random):
    world.sql("ALTER ROLE app CONNECTION LIMIT 3", f"{TERMINATE} AND random() < 0.5")
    time.sleep(_a_while(random))
    world.sql("ALTER ROLE app CONNECTION LIMIT -1")


@fault("database")
def fill_disk(world, random):
    world.sql("SELECT setval('disk_is_full', 1)")
    time.sleep(_a_while(random))
    world.sql("SELECT setval('disk_is_full', 0)")


@fault("database")
def read_only(world, random):
    """What hosted databases do when their disk is nearly full."""
    setting = "default_transaction_read_only"
    world.sql(f"ALTER SYSTEM SET {setting} = on", "SELECT pg_reload_conf()")
    time.sleep(_a_while(random))
    world.sql(f"ALTER SYSTEM RESET {setting}", "SELECT pg_reload_conf()")


def _body_fault(workflow):
    def cause(world, random):
        queue = random.choice(["default", "limited"])
        insist(lambda: submit(workflow.using(queue=queue, priority=9).prepare))
        connection.close()

    FAULTS["body"][workflow.function.__name__] = cause, 1


for _each in ("hold_the_gil", "never_return", "exhaust_memory", "kill_the_process"):
    _body_fault(getattr(workflows, _each))
