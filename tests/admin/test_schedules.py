from django_durable_queues import set_schedule
from django_durable_queues.models import Schedule, WorkflowStatus
from tests.admin.rows import SCHEDULES, ago, detail
from tests.app.workflows.basic import echo


def test_the_list_shows_the_next_and_last_runs(admin_client):
    set_schedule("a/b", echo, "@yearly")
    assert ">in " in admin_client.get(SCHEDULES).text
    response = admin_client.post(f"{SCHEDULES}a_2Fb/run/", {"to_list": ""}, follow=True)
    assert response.redirect_chain == [(SCHEDULES, 302)]
    assert detail(WorkflowStatus.objects.get(name=echo.name)) in response.text
    assert "overdue" not in response.text
    Schedule.objects.update(next_at=ago(minutes=5))
    assert "overdue" in admin_client.get(SCHEDULES).text
