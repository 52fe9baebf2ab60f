import environ

SECRET_KEY = "chaos"
# Never DATABASE_URL, which may name somebody's real data.
DATABASES = {
    "default": environ.Env().db("TEST_DATABASE_URL", default="postgresql://127.0.0.1:1/unset")
}
INSTALLED_APPS = ["django_durable_queues", "tests.chaos.app"]
TIME_ZONE = "UTC"
