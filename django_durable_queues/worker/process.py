"""What a worker process does once Django is set up."""

import gc
import os
from importlib import import_module
from typing import Any

from ..api import registry
from ..store.claim.asks import Claimed
from . import body_connections, log, spoiling, watchdog
from .dequeue import Dequeuer
from .isolation import IsolatedLoop
from .options import Options
from .outcomes import conclude
from .process_info import ProcessInfo


def run(setup: dict[str, Any]) -> None:
    body_connections.configure()
    options = Options(**setup["options"])
    log.configure(options.verbosity, options.log_format)
    registry.discover()
    spoiling.watch()
    # What is loaded by now stays, so the collector need not walk it again and again.
    gc.freeze()
    gc.enable()
    if "claimed" in setup:
        import_module(setup["module"])
        os.close(setup["loading"])
        IsolatedLoop(setup["id"], options, Claimed(*setup["claimed"])).run()
        return
    info = ProcessInfo.map(setup["info"])
    loop = Dequeuer(setup["id"], options, info)
    watchdog.start(setup["pipe"], info, loop.inbox.wake)
    loop.run()
    info.leave_outcomes(
        setup["info"], [conclude(each) for each in loop.running.values() if each.cancelled]
    )
    info.on_purpose = True
