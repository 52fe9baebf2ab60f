"""A scene is a module here, listed in SCENES. Its docstring is its title, and its
`play(site)` gives the site work and yields a Finding for each promise that it checked.
"""

from typing import NamedTuple

SCENES = ["limits", "durable", "flow"]


class Finding(NamedTuple):
    promise: str
    observed: str
    kept: bool
