"""Guards taken out on purpose, to show that the checker notices."""

from importlib import import_module


def _replace(module, name, old, new):
    module = import_module(f"django_durable_queues.store.{module}")
    sql = getattr(module, name)
    assert old in sql, f"{name} has changed, so this break would break nothing."
    setattr(module, name, sql.replace(old, new))


def fence():
    """An outcome is stored under any claim."""
    _replace("finish", "FINISH", "AND claim = (", "AND 0 < (")
    _replace("finish", "FINISH", "AND worker_id IS NOT DISTINCT FROM %(worker)s::uuid", "")


def count():
    """A worker counts only its own workflows against a limit."""
    _replace("claim", "EVERYWHERE", "'running'", "'running' AND worker_id = %(worker)s")


def turn():
    """A started workflow does not keep its turn."""
    _replace("claim", "TAKE", "{turn}", "")


BREAKS = {"fence": fence, "count": count, "turn": turn}
