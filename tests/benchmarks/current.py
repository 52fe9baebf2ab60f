"""The run that this process belongs to: the fields of its row's `Setup`, and those `race` adds."""

import json
import os
from types import SimpleNamespace

run = SimpleNamespace(**json.loads(os.environ["BENCH_RUN"]))
