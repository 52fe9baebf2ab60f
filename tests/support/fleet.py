"""Real `runworkers` processes."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from django_durable_queues.models import Worker
from tests.support import journal

ROOT = Path(__file__).parents[2]
MANAGE = [sys.executable, "-m", "django"]


def environment(**extra):
    extra = {name: str(value) for name, value in extra.items()}
    return {**os.environ, "DJANGO_SETTINGS_MODULE": "tests.settings", **extra}


def manage(*args, **env):
    return subprocess.run(
        [*MANAGE, *args],
        env=environment(**env),
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=60,
    )


def is_dead(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Supervisor(subprocess.Popen):
    def __init__(self, log_path, flags, env):
        self.log_path = log_path
        with log_path.open("w") as log:
            command = [*MANAGE, "runworkers", *map(str, flags)]
            super().__init__(command, env=env, cwd=ROOT, stdout=log, stderr=log)

    @property
    def log(self):
        return self.log_path.read_text()

    @property
    def workers(self):
        """The pids of its worker processes that have registered."""
        assert self.poll() is None, self.log
        pids = [child.pid for child in psutil.Process(self.pid).children()]
        return list(Worker.objects.filter(pid__in=pids).values_list("pid", flat=True))

    def kill_all(self):
        """As if the machine had lost power."""
        workers = self.workers
        self.kill()
        self.wait()
        for pid in workers:
            journal.until(lambda pid=pid: is_dead(pid))
            journal.write("died", None, pid)


class Fleet:
    """Polling is slow unless a test asks otherwise, so that it cannot hide a missed wake-up."""

    def __init__(self, directory):
        self.directory = directory
        self.supervisors = []

    def launch(self, *flags, lease=30, poll=60, **env):
        env.setdefault("DJANGO_SETTINGS_MODULE", "tests.support.worker_settings")
        env = environment(DURABLE_QUEUES_LEASE=lease, DURABLE_QUEUES_POLL_INTERVAL=poll, **env)
        supervisor = Supervisor(self.directory / f"log-{len(self.supervisors)}", flags, env)
        self.supervisors.append(supervisor)
        return supervisor

    def start(self, *flags, processes=1, **options):
        """Launch a supervisor and wait for its workers."""
        supervisor = self.launch("--processes", processes, *flags, **options)
        journal.until(lambda: len(supervisor.workers) >= processes)
        return supervisor

    def burst(self, *flags, **options):
        supervisor = self.launch("--burst", *flags, **options)
        assert supervisor.wait(90) == 0, supervisor.log
        return supervisor

    def kill(self, pid):
        os.kill(pid, signal.SIGSTOP)
        journal.write("died", None, pid)
        os.kill(pid, signal.SIGKILL)

    def close(self):
        for supervisor in self.supervisors:
            family = []
            with suppress(psutil.NoSuchProcess):
                if supervisor.poll() is None:
                    family = psutil.Process(supervisor.pid).children()
            supervisor.kill()
            supervisor.wait()
            for child in family:
                with suppress(psutil.NoSuchProcess):
                    child.kill()
                journal.until(lambda child=child: is_dead(child.pid))
            print(supervisor.log[-20_000:])
