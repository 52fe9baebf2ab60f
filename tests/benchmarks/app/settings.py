import environ

from tests.benchmarks.contestants import TASK
from tests.benchmarks.current import run

LIBRARY, TASKS_BACKEND = {
    "ours": ("django_durable_queues", "django_durable_queues.backend.DurableBackend"),
    "ox": ("django_ox", "django_ox.backend.OxBackend"),
    "tasks_db": ("django_tasks_db", "django_tasks_db.DatabaseBackend"),
}[run.contestant]

SECRET_KEY = "benchmarks"
INSTALLED_APPS = [LIBRARY, "tests.benchmarks.app"]
DATABASES = {"default": {**environ.Env.db_url_config(run.url), "CONN_MAX_AGE": run.conn_max_age}}
if run.contestant != "ours" or run.body == TASK:
    TASKS = {"default": {"BACKEND": TASKS_BACKEND}}
