"""Run the site for real, play each scene against it, and report whether the promises held."""

import signal
import sys
from contextlib import suppress
from importlib import import_module

from testproject.demo.scenes import SCENES
from testproject.demo.site import DemoError, Site, running_site


def main() -> None:
    if unknown := {*sys.argv[1:]} - {*SCENES}:
        sys.exit(f"There is no scene {min(unknown)!r}. Choose from: {', '.join(SCENES)}.")
    sys.stdout.reconfigure(line_buffering=True)
    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)

    print("Starting a private PostgreSQL, the site and its workers.")
    try:
        with running_site() as site:
            play_scenes(site, sys.argv[1:] or SCENES)
            if sys.stdin.isatty() and sys.stdout.isatty():
                stay_up(site)
    except DemoError as error:
        sys.exit(f"The demo failed: {error}")
    except KeyboardInterrupt:
        sys.exit("Interrupted. Everything is stopped.")
    print("Everything is stopped.")


def play_scenes(site: Site, names: list[str]) -> None:
    broken = []
    for name in dict.fromkeys(names):
        # Imported late, because a scene uses models, which need the site's settings.
        scene = import_module(f"testproject.demo.scenes.{name}")
        print(f"\n{scene.__doc__}\n")
        for finding in scene.play(site):
            print(f"  {'ok' if finding.kept else 'BROKEN':8}{finding.promise:24}{finding.observed}")
            if not finding.kept:
                broken.append(finding.promise)
    if broken:
        raise DemoError(f"these promises broke: {', '.join(broken)}.")
    print("\nEvery promise held.")


def stay_up(site: Site) -> None:
    username, password = site.create_login()
    print(f"""
  Admin     {site.url}/admin/durable_queues/queue/
  Username  {username}
  Password  {password}

Add work and watch it there:

  curl -d event=hello {site.url}/events
  curl -d count=1000 {site.url}/reports
  curl -d count=1000 {site.url}/supplier-calls
  curl -d count=1000 {site.url}/prices
  curl -d count=1000 -d customer=large {site.url}/webhooks
  curl -d cents=4200 -d address=home {site.url}/orders
  curl -d pages=200 {site.url}/imports

With an id from there:

  curl -d decision=approve {site.url}/orders/ID
  curl {site.url}/workflows/ID
  curl -N {site.url}/workflows/ID/log

Press Ctrl-C to stop.""")
    with suppress(KeyboardInterrupt):
        while True:
            signal.pause()


if __name__ == "__main__":
    main()
