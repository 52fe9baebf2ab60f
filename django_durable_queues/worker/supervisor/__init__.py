"""The process that `runworkers` starts: it keeps worker processes, and their leases, alive."""
