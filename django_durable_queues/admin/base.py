"""What the pages share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from django.contrib import admin
from django.contrib.admin.utils import quote
from django.db.models import Model, QuerySet
from django.db.models.functions import Now
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.http import urlencode
from django.utils.text import capfirst

from . import display

if TYPE_CHECKING:
    ModelAdmin = admin.ModelAdmin[Any]
else:
    ModelAdmin = admin.ModelAdmin


def time_field(model: type[Model], name: str) -> Callable[..., str]:
    """A method that shows one of the model's times to the second."""
    [label] = [field.verbose_name for field in model._meta.fields if field.name == name]

    @admin.display(description=label)
    def show(self: ModelAdmin, row: Model) -> str:
        value = getattr(row, name)
        return display.moment(value) if value else self.get_empty_value_display()

    return show


class ReadOnlyAdmin(ModelAdmin):
    """No form writes a row, even for a superuser: only the store's transitions keep the limits."""

    show_facets = admin.ShowFacets.NEVER
    show_full_result_count = False

    class Media:
        css = {"all": ["durable_queues/admin.css"]}

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False

    def changelist_view(
        self, request: HttpRequest, extra_context: dict[str, Any] | None = None
    ) -> HttpResponse:
        title = capfirst(self.opts.verbose_name_plural)
        return super().changelist_view(request, {"title": title, **(extra_context or {})})

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        # The database's clock wrote every time in these rows, so ages are counted on it too.
        rows: QuerySet[Any] = super().get_queryset(request).annotate(now=Now())
        return rows

    def may_view(self, request: HttpRequest, model: type[Model]) -> bool:
        site = self.admin_site
        return site.is_registered(model) and site.get_model_admin(model).has_view_permission(
            request
        )

    def list_url(self, model: type[Model], **filters: str) -> str:
        return f"{self._reverse(model, 'changelist')}?{urlencode(filters)}"

    def detail_url(self, model: type[Model], pk: object) -> str:
        return self._reverse(model, "change", quote(str(pk)))

    def _reverse(self, model: type[Model], view: str, *args: str) -> str:
        name = f"admin:{model._meta.app_label}_{model._meta.model_name}_{view}"
        return reverse(name, args=args, current_app=self.admin_site.name)
