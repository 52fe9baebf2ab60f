"""Races this package against its peers: `make bench ARGS="--help"`.

A *row* (`rows/`) is one piece of work and its target. A *contestant* (`contestants/`) is one
library. A *run* is one row for one contestant, on a fresh database: `race` starts a `trial` process
for it, which enqueues the work, starts real workers and reads what the `bodies` recorded. `publish`
makes the docs' tables and chart from the figures.
"""
