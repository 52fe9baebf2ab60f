"""The admin, as a user who is logged in meets it."""

from django.apps import apps
from django.contrib.messages import WARNING
from django.core.management import call_command
from django.test import Client, override_settings

from tests import settings

ADMIN = "/admin/durable_queues/"


def open_admin():
    """Add the admin to this process, log in, and have the base templates compiled."""
    wanted = ["MIDDLEWARE", "TEMPLATES", "STATIC_URL"]
    contrib = [app for app in settings.INSTALLED_APPS if app.startswith("django.")]
    override_settings(
        INSTALLED_APPS=[*contrib, *(config.name for config in apps.get_app_configs())],
        ROOT_URLCONF="tests.benchmarks.app.urls",
        ALLOWED_HOSTS=["testserver"],
        **{name: getattr(settings, name) for name in wanted},
    ).enable()
    call_command("migrate", verbosity=0)
    client = Client()
    users = apps.get_model("auth.User").objects
    client.force_login(users.get_or_create(username="a", is_staff=True, is_superuser=True)[0])
    get(client, "/admin/auth/user/", "1 user")
    return client


def get(client, path, expected, **headers):
    response = client.get(path, headers=headers)
    if response.status_code != 200 or expected not in response.text:
        raise RuntimeError(f"{path} gave {response.status_code}, without {expected!r}.")
    return response.text


def post(client, path, data):
    """The page that it redirects to is not fetched."""
    client.cookies.pop("messages", None)
    response = client.post(path, data)
    messages = list(response.wsgi_request._messages)
    if response.status_code != 302 or not messages or messages[0].level >= WARNING:
        raise RuntimeError(f"{path} gave {response.status_code}, and said {messages}.")
