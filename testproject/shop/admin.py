from django.contrib import admin

from testproject.shop.models import Run


@admin.register(Run)
class RunAdmin(admin.ModelAdmin):
    list_display = ["subject", "queue", "pid", "started_at", "ended_at"]
    list_filter = ["queue"]
    ordering = ["-started_at"]
