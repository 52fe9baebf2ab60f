"""django-durable-queues behind django.tasks."""

from tests.benchmarks.contestants.django_tasks import enqueue_each, enqueue_many
from tests.benchmarks.contestants.ours import all_succeeded, count, install, serve

__all__ = ["all_succeeded", "count", "enqueue_each", "enqueue_many", "install", "serve"]
