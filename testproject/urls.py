from django.contrib import admin
from django.urls import path
from django.views.generic import RedirectView

from testproject.shop import views, workflows

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("admin/", admin.site.urls),
    path("events", views.events),
    path("reports", views.batch, {"workflow": workflows.render_report}),
    path("supplier-calls", views.batch, {"workflow": workflows.call_supplier}),
]
