from dataclasses import fields
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import OperationalError

from ... import conf
from ...api import registry
from ...exceptions import UnknownQueue
from ...store import db, server
from ...worker import log
from ...worker.options import Options
from ...worker.supervisor.supervisor import Supervisor, SupervisorError
from ..arguments import count, duration, memory, writable_file


class Command(BaseCommand):
    help = "Runs workflows, until SIGTERM or Ctrl-C."

    def get_check_kwargs(self, options: dict[str, Any]) -> Any:
        # No check may need the database, whose absence is waited out.
        return {"databases": []}

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        names: dict[str, Any] = {
            "action": "append",
            "default": [],
            "metavar": "NAME",
            "type": str.strip,
        }
        add("--queue", dest="queues", help="Serve only this queue. Repeatable.", **names)
        add(
            "--exclude-queue",
            dest="excluded_queues",
            help="Do not serve this queue. Repeatable.",
            **names,
        )
        for flag, meaning in [
            ("processes", "Worker processes."),
            ("threads", "Threads in each process, for `def` workflows."),
            ("coroutines", "Coroutines in each process, for `async def` workflows."),
        ]:
            default = getattr(Options, flag)
            add(
                f"--{flag}",
                type=count,
                default=default,
                metavar="N",
                help=f"{meaning} Default: {default}.",
            )
        add("--burst", action="store_true", help="Exit when nothing is due or running.")
        add(
            "--shutdown-timeout",
            type=duration,
            default=Options.shutdown_timeout,
            metavar="DURATION",
            help="How long a workflow has to stop at shutdown or after a cancel. Default: 25s.",
        )
        add(
            "--max-workflows",
            type=count,
            metavar="N",
            help="Replace a process once it has taken this many workflows.",
        )
        add(
            "--max-memory",
            type=memory,
            metavar="SIZE",
            help="Replace a process once it uses more memory than this, such as 512MB.",
        )
        add(
            "--heartbeat-file",
            type=writable_file,
            metavar="PATH",
            help="Touch this file each second while there is a worker, for a liveness probe.",
        )
        add("--reload", action="store_true", help="Restart the workers when the code changes.")
        add(
            "--log-format",
            type=lambda text: text.strip().lower(),
            choices=["text", "json"],
            default=Options.log_format,
            help="With json, each log line is one JSON object. Default: text.",
        )

    def handle(self, *args: Any, **flags: Any) -> None:
        options = Options(**{field.name: flags[field.name] for field in fields(Options)})
        if options.burst and options.reload:
            raise CommandError("--burst exits when it is done, so it cannot --reload.")
        log.configure(options.verbosity, options.log_format)
        registry.discover()
        try:
            for name in [*options.queues, *options.excluded_queues]:
                registry.get_limits(name)
            if not options.served():
                raise CommandError("These flags leave no queue to serve.")
            self.check_database(options)
            if options.verbosity:
                self.describe(options)
            Supervisor(options).run()
        except (UnknownQueue, SupervisorError) as error:
            raise CommandError(error) from None

    def check_database(self, options: Options) -> None:
        try:
            allowed = server.check()
        except OperationalError:
            return  # The supervisor waits for the database, and says so.
        except ImproperlyConfigured as error:
            raise CommandError(error) from None
        finally:
            self.close_pool(options)
        needed = options.processes * (options.threads + options.coroutines + 1) + 1
        if needed > allowed:
            log.warning(
                "If every slot uses the database, these workers need %s connections, but "
                "max_connections is %s.",
                needed,
                allowed,
            )

    def close_pool(self, options: Options) -> None:
        """The supervisor has no use for Django's pool, whose idle connections would stay."""
        wrapper: Any = db.connection()
        if pool := wrapper.pool:
            wrapper.close_pool()
            if pool.max_size < options.threads:
                log.warning(
                    "Django's pool holds %s connections, and a body keeps one until it ends, so "
                    "only that many of the %s threads can use the database at once. "
                    "Raise max_size.",
                    pool.max_size,
                    options.threads,
                )

    def describe(self, options: Options) -> None:
        summary = (
            f"Processes: {options.processes}, each with {options.threads} threads and "
            f"{options.coroutines} coroutines. Database: {conf.get().database}."
        )
        queues = [f"{name}: {limits}" for name, limits in sorted(options.served().items())]
        if options.log_format == "json":
            log.info("%s Queues: %s.", summary, "; ".join(queues))
            return
        workflows = sorted({workflow.name for workflow in registry.workflows.values()})
        self.stdout.write("\n  ".join([f"{summary}\nQueues:", *queues]))
        self.stdout.write("\n  ".join(["Workflows:", *workflows]))
        self.stdout.flush()
