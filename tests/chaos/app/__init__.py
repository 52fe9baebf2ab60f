"""The Django project that the workers and enqueuers of a run share."""
