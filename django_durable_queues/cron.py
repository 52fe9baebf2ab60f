"""When a cron line fires."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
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


@dataclass(frozen=True)
class Cron:
    line: str
    zone: str

    @classmethod
    def parse(cls, line: str, zone: str | ZoneInfo | None) -> Self:
        text = " ".join(str(line).lower().replace(", ", ",").split())
        cron = cls(NICKNAMES.get(text, text), _zone(str(zone or settings.TIME_ZONE).strip()))
        try:
            next(cron.after(datetime.now(UTC)))
        except (CronSimError, StopIteration) as error:
            raise ValueError(
                f"{line!r} is not a cron line: {str(error) or 'it never fires'}. Give minute, "
                f"hour, day of month, month and day of week, or one of {', '.join(NICKNAMES)}."
            ) from None
        return cron

    def after(self, moment: datetime) -> Iterator[datetime]:
        """The ticks after this moment, in UTC, where an hour that repeats still compares right."""
        for tick in CronSim(self.line, moment.astimezone(ZoneInfo(self.zone))):
            if (tick := tick.astimezone(UTC)) > moment:
                yield (moment := tick)

    def before(self, moment: datetime) -> datetime:
        ticks = CronSim(self.line, moment.astimezone(ZoneInfo(self.zone)), reverse=True)
        return next(tick for each in ticks if (tick := each.astimezone(UTC)) < moment)


def _zone(name: str) -> str:
    try:
        return str(ZoneInfo(name))
    except (LookupError, ValueError, OSError):
        zones = {zone.lower(): zone for zone in available_timezones()}
        if (spelled := name.lower().replace(" ", "_")) in zones:
            return zones[spelled]
        raise ValueError(f"{name!r} is not a time zone. {suggest(name, zones.values())}") from None
