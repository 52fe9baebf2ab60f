from django.contrib import admin
from django.urls import path
from django.views.generic import RedirectView

from testproject.imports import views as imports
from testproject.orders import views as orders
from testproject.partners import stand_ins
from testproject.partners import views as partners
from testproject.shop import following, views, workflows

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("admin/", admin.site.urls),
    path("events", views.events),
    path("reports", views.batch, {"workflow": workflows.render_report}),
    path("supplier-calls", views.batch, {"workflow": workflows.call_supplier}),
    path("orders", orders.place),
    path("orders/<uuid:id>", orders.decide),
    path("imports", imports.start),
    path("webhooks", partners.notify_customer),
    path("prices", partners.fetch_prices),
    path("workflows/<uuid:id>", following.status),
    path("workflows/<uuid:id>/log", following.log),
    path("stand-ins/inbox", stand_ins.customer_inbox),
    path("stand-ins/prices", stand_ins.price_service),
]
