"""When a cron line fires."""

import re
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Self
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from django.conf import settings

from .text import suggest

NICKNAMES = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
NAMES = re.compile(
    r"\b(sunday|monday|tuesday|wednesday|thursday|friday|saturday|january|february|march|april"
    r"|june|july|august|september|october|november|december)\b"
)


@dataclass(frozen=True)
class Cron:
    """Five fields, or six with the seconds first."""

    line: str
    zone: str

    @classmethod
    def parse(cls, line: str, zone: str | ZoneInfo | None) -> Self:
        cron = cls(_tidy(str(line)), _zone(str(zone or settings.TIME_ZONE).strip()))
        try:
            next(cron.after(datetime.now(UTC)))
        except (CronSimError, StopIteration, ValueError) as error:
            raise ValueError(
                f"{line!r} is not a cron line: {str(error) or 'it never fires'}. Give minute, "
                f"hour, day of month, month and day of week, or one of {', '.join(NICKNAMES)}."
            ) from None
        return cron

    def after(self, moment: datetime) -> Iterator[datetime]:
        """The ticks after this moment, in UTC, where an hour that repeats still compares right."""
        # cronsim allows for daylight saving only in five fields, so the seconds are added here.
        seconds = [timedelta(seconds=s) for s in sorted(CronSim(self.line, moment).seconds)]
        start = (moment.astimezone(UTC) - timedelta(minutes=1)).astimezone(ZoneInfo(self.zone))
        for minute in CronSim(" ".join(self.line.split()[-5:]), start):
            for second in seconds:
                if (tick := minute.astimezone(UTC) + second) > moment:
                    yield (moment := tick)

    def latest(self, first: datetime, moment: datetime) -> datetime:
        """The last tick up to this moment, from the tick `first` on.

        It searches with `after`, because cronsim's reverse loses ticks in an hour that repeats.
        """
        at = partial(datetime.fromtimestamp, tz=UTC)
        seconds = range(int(first.timestamp()), int(moment.timestamp()) + 1)
        index = bisect(seconds, moment, key=lambda second: next(self.after(at(second))))
        return max(first, at(seconds[index]))


def _tidy(line: str) -> str:
    text = re.sub(r" ?, ?", ",", " ".join(line.lower().split()))
    text = NAMES.sub(lambda name: name[0][:3], text)
    return NICKNAMES.get(text, re.sub(r"(?<!sun)-sun\b", "-7", text))


def _zone(name: str) -> str:
    try:
        return str(ZoneInfo(name))
    except LookupError, ValueError, OSError:
        zones = {zone.lower(): zone for zone in available_timezones()}
        if (spelled := name.lower().replace(" ", "_")) in zones:
            return zones[spelled]
        raise ValueError(f"{name!r} is not a time zone. {suggest(name, zones.values())}") from None
