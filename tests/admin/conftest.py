import shutil

import pytest
from django.contrib.auth.models import Permission
from django.db import connections
from playwright.sync_api import sync_playwright
from pytest_django.live_server_helper import LiveServer


def strict_policy(get_response):
    def middleware(request):
        response = get_response(request)
        response["Content-Security-Policy"] = "default-src 'self'; form-action 'self'"
        return response

    return middleware


@pytest.fixture
def staff(client, django_user_model):
    """Log in as a member of staff who has only the given permissions."""

    def log_in(*codenames):
        user = django_user_model.objects.create_user("staff", is_staff=True)
        user.user_permissions.set(Permission.objects.filter(codename__in=codenames))
        client.force_login(user)
        return client

    return log_in


@pytest.fixture
def server(transactional_db, settings):
    """Not `live_server`, which keeps the middleware of the first test that uses it."""
    settings.MIDDLEWARE = [f"{__name__}.strict_policy", *settings.MIDDLEWARE]
    settings.ALLOWED_HOSTS = ["localhost"]
    server = LiveServer("localhost")
    yield server
    server.stop()


@pytest.fixture
def page(server, admin_client, settings, monkeypatch):
    """A superuser's tab in Chromium, under a strict Content-Security-Policy.

    The test fails if the browser reports an error, as it does for anything that the policy blocks.
    """
    # Playwright keeps an event loop on this thread, which Django would take for async code.
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "true")
    name = settings.SESSION_COOKIE_NAME
    errors = []

    def record(message):
        if message.type == "error" and not message.location["url"].endswith("/favicon.ico"):
            errors.append(message.text)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        context = browser.new_context(base_url=server.url)
        context.add_cookies(
            [{"name": name, "value": admin_client.cookies[name].value, "url": server.url}]
        )
        page = context.new_page()
        page.on("console", record)
        page.on("pageerror", errors.append)
        assert "default-src" in page.goto("/admin/").headers["content-security-policy"]
        yield page
        browser.close()
        # For the same reason, queries made in this block had a connection of their own.
        connections.close_all()
    assert errors == []
