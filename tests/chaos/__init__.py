"""Real workers on a private PostgreSQL, under faults and under strain. See `--help`."""
