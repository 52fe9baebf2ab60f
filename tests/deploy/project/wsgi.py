from django.core.wsgi import get_wsgi_application

application = get_wsgi_application()


def warmed_up():
    """The application, from a process that is still waiting for a result when it forks."""
    import threading

    from asgiref.sync import async_to_sync

    from tests.deploy.project.workflows import echo

    handle = async_to_sync(echo.using(run_after=3600).aenqueue)()
    threading.Thread(target=handle.result, daemon=True).start()
    assert async_to_sync(echo.aenqueue)("warm").result(60) == "warm"
    return application
