import os
import time

from django.apps import AppConfig


class Config(AppConfig):
    name = "tests.chaos.app"

    def ready(self):
        if guard := os.environ.get("BREAK"):
            from tests.chaos.breaks import BREAKS

            BREAKS[guard]()
        if error := os.environ.get("CLOCK_ERROR"):
            import time_machine

            time_machine.travel(time.time() + float(error)).start()
