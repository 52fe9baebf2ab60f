class ReadFromReplica:
    """The usual router: it knows nothing of the apps whose reads it sends away."""

    def db_for_read(self, model, **hints):
        return "default" if model._meta.app_label in ("auth", "contenttypes") else "replica"

    def db_for_write(self, model, **hints):
        return "default"

    def allow_relation(self, first, second, **hints):
        return True

    def allow_migrate(self, db, app_label, **hints):
        return db == "default"
