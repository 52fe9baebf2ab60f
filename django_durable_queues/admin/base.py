"""What the pages share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from django.contrib import admin
from django.contrib.admin.utils import quote, unquote
from django.core.exceptions import PermissionDenied
from django.db.models import Model, QuerySet
from django.db.models.functions import Now
from django.db.transaction import non_atomic_requests
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.utils.http import urlencode
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from .. import conf
from ..models import WorkflowStatus
from . import display

if TYPE_CHECKING:
    ModelAdmin = admin.ModelAdmin[Any]
else:
    ModelAdmin = admin.ModelAdmin


TEMPLATES = "admin/durable_queues/"
# Marks the requests with which an open page refreshes itself.
REFRESH_HEADER = "X-Durable-Queues-Refresh"


def time_field(model: type[Model], name: str, label: Any = None) -> Callable[..., str]:
    """A method that shows one of the model's times to the second."""
    [own] = [field.verbose_name for field in model._meta.fields if field.name == name]

    @admin.display(description=label or own)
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
        js = ["durable_queues/admin.js"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False

    def changelist_view(
        self, request: HttpRequest, extra_context: dict[str, Any] | None = None
    ) -> HttpResponse:
        context = {"title": capfirst(self.opts.verbose_name_plural), **_if_refreshing(request)}
        return super().changelist_view(request, context | (extra_context or {}))

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        row = context["original"]
        context |= {"title": str(row), "subtitle": None, **_if_refreshing(request)}
        context |= self.describe(request, row)
        return super().render_change_form(request, context, *args, **kwargs)

    def describe(self, request: HttpRequest, row: Any) -> dict[str, Any]:
        """What a row's page shows besides its fields."""
        return {}

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> Any:
        # Checked first, so that a refused request reads nothing and learns nothing.
        if not self.has_view_permission(request):
            raise PermissionDenied
        return None if "\0" in object_id else self.find(request, object_id)

    def find(self, request: HttpRequest, key: str) -> Any:
        return super().get_object(request, key)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        # The database's clock wrote every time in these rows, so ages are counted on it too.
        rows: QuerySet[Any] = super().get_queryset(request).annotate(now=Now())
        return rows

    def may_view(self, request: HttpRequest, model: type[Model]) -> bool:
        site = self.admin_site
        return site.is_registered(model) and site.get_model_admin(model).has_view_permission(
            request
        )

    def may(self, request: HttpRequest, verb: str) -> bool:
        """Whether the user has the permission for an action, and may see what it acts on."""
        permission = f"{self.opts.app_label}.{verb}_{self.opts.model_name}"
        return self.has_view_permission(request) and request.user.has_perm(permission)

    def route(self, pattern: str, name: str, view: Callable[..., HttpResponse]) -> URLPattern:
        """ATOMIC_REQUESTS would hold an action's locks for as long as the request takes."""
        wrapped = non_atomic_requests(conf.get().database)(self.admin_site.admin_view(view))
        return path(pattern, wrapped, name=f"{self.opts.app_label}_{self.opts.model_name}_{name}")

    def action_route(
        self,
        name: str,
        verb: str,
        view: Callable[[HttpRequest, Any], HttpResponse | None],
        asks: bool = False,
    ) -> URLPattern:
        """The address of an action on one row. Only one that `asks` first also answers a GET."""

        def checked(request: HttpRequest, object_id: str) -> HttpResponse:
            if not self.may(request, verb):
                raise PermissionDenied
            if request.method != "POST" and not asks:
                return HttpResponseNotAllowed(["POST"])
            row = self.get_object(request, unquote(object_id))
            if row is None:
                self.message_user(request, _("That no longer exists."), "warning")
            elif response := view(request, row):
                return response
            stays = row is not None and "to_list" not in request.POST
            url = self.detail_url(self.model, row.pk) if stays else self.list_url(self.model)
            return HttpResponseRedirect(url)

        return self.route(f"<path:object_id>/{name}/", name, checked)

    def report(self, request: HttpRequest, row: Model, message: str) -> None:
        """Tell the user and the admin's log what was done."""
        self.log_change(request, row, message)
        self.message_user(request, message, "success")

    def render(
        self, request: HttpRequest, template: str, title: object, **own: Any
    ) -> HttpResponse:
        """A page that stands under the model's list."""
        request.current_app = self.admin_site.name
        context = {
            **self.admin_site.each_context(request),
            "opts": self.opts,
            "media": self.media,
            "has_view_permission": True,
            "title": title,
            "original": title,
            **own,
        }
        return TemplateResponse(request, TEMPLATES + template, context)

    def list_url(self, model: type[Model], **filters: Any) -> str:
        return self.url(model, "changelist", **filters)

    def detail_url(self, model: type[Model], pk: object) -> str:
        return self.url(model, "change", pk)

    def link(self, request: HttpRequest, model: type[Model], pk: object, text: object) -> str:
        """Only the text, if the reader may not view the row."""
        url = self.detail_url(model, pk) if self.may_view(request, model) else None
        return display.link(text, url)

    def workflow_link(self, row: WorkflowStatus) -> str:
        return display.link(display.workflow(row), self.detail_url(WorkflowStatus, row.id))

    def url(self, model: type[Model], view: str, /, *keys: object, **query: Any) -> str:
        name = f"admin:{model._meta.app_label}_{model._meta.model_name}_{view}"
        args = [quote(str(key)) for key in keys]
        url = reverse(name, args=args, current_app=self.admin_site.name)
        return f"{url}?{urlencode(query)}" if query else url


def _if_refreshing(request: HttpRequest) -> dict[str, Any]:
    """A refresh must not use up a message that is meant for another page."""
    return (
        {"messages": (), "is_nav_sidebar_enabled": False}
        if REFRESH_HEADER in request.headers
        else {}
    )
