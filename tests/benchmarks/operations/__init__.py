"""Every public operation, timed in one run for each contestant.

Each module here is named after a contestant, and has `measure(trial, clock)`. Some have
`measure_payloads(trial, clock)`, for the calls that carry a job's arguments. Equal work has equal
names. What a peer only broadcasts and does not store, such as Celery's revoke and Oban's pause, is
not equal work, and is left out.
"""
