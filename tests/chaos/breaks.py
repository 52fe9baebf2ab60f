"""Guards taken out on purpose, to show that the checker notices."""

from importlib import import_module


def _replace(module, name, old, new):
    module = import_module(f"django_durable_queues.store.{module}")
    sql = getattr(module, name)
    assert old in sql, f"{name} has changed, so this break would break nothing."
    setattr(module, name, sql.replace(old, new))


def fence():
    """An outcome is stored under any claim."""
    from django_durable_queues.store.finish import FENCE

    _replace("finish", "FINISH", FENCE, "true")


def count():
    """A worker counts only its own workflows against a limit."""
    _replace("claim.statement", "EVERYWHERE", "'running'", "'running' AND worker_id = %(worker)s")


def turn():
    """A started workflow does not keep its turn."""
    _replace("claim.statement", "TAKE", "{turn}", "")


BREAKS = {"fence": fence, "count": count, "turn": turn}
