"""python -m tests.chaos.fuzzer TARGET [libFuzzer's arguments]"""

import sys

import atheris
import django

# Before anything imports the package, so that all of it reports its coverage.
with atheris.instrument_imports(include=["django_durable_queues", "cronsim"]):
    django.setup()
    from tests.chaos.targets import TARGETS

    target = TARGETS[sys.argv[1]]
    target.run(target.examples[0])

# As Python decodes a command's arguments and its environment.
atheris.Setup(sys.argv[1:], lambda data: target.run(data.decode(errors="surrogateescape")))
atheris.Fuzz()
