"""The Django project, and its one app, that the Django contestants run in."""
