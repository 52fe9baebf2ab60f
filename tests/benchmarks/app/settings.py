import environ

from tests.benchmarks.current import run
from tests.benchmarks.jobs import QUEUES

APPS = {"ours": ["django_durable_queues"], "ox": ["django_ox"], "tasks_db": ["django_tasks_db"]}
BACKENDS = {
    "ours": {"BACKEND": "django_durable_queues.backend.DurableBackend"},
    "ox": {"BACKEND": "django_ox.backend.OxBackend", "OPTIONS": {"BACKOFF_INITIAL": 0.001}},
    "tasks_db": {"BACKEND": "django_tasks_db.DatabaseBackend"},
}

SECRET_KEY = "benchmarks"
INSTALLED_APPS = [*APPS.get(run.contestant, []), "tests.benchmarks.app"]
DATABASES = {"default": {**environ.Env.db_url_config(run.url), "CONN_MAX_AGE": run.conn_max_age}}
if run.contestant in BACKENDS and (run.contestant != "ours" or run.tasks):
    TASKS = {"default": {**BACKENDS[run.contestant], "QUEUES": QUEUES}}
