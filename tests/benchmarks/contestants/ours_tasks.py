"""django-durable-queues behind django.tasks."""

from tests.benchmarks.contestants.django_tasks import enqueue_each, enqueue_many
from tests.benchmarks.contestants.ours import count, install, serve

__all__ = ["count", "enqueue_each", "enqueue_many", "install", "serve"]
