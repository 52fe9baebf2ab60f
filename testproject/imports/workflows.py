"""An import that fans out to one child for each page, and reports as they end."""

from django_durable_queues import (
    WorkflowQueue,
    current,
    set_progress,
    step,
    wait_first,
    workflow,
    write_stream,
)
from testproject.imports.models import Product
from testproject.shop.runs import work

PAGE_SIZE = 25

# The parent holds no slot while it waits, so it can share a limit with its children.
imports = WorkflowQueue("imports", concurrency=4)


@step(retries=3)
def download(page: int) -> list[str]:
    work(f"download page {page}", seconds=0.3, queue=imports.name)
    return [f"product {page}.{row}" for row in range(1, PAGE_SIZE + 1)]


@step(atomic=True)
def store(import_id: str, names: list[str]) -> int:
    return len(Product.objects.bulk_create(Product(import_id=import_id, name=n) for n in names))


@workflow(queue=imports)
def import_page(import_id: str, page: int) -> int:
    return store(import_id, download(page))


@workflow(queue=imports)
def import_catalogue(pages: int) -> int:
    pending = import_page.enqueue_many((current().id, page) for page in range(1, pages + 1))
    products = 0
    set_progress(0, pages)
    while pending:
        pending.remove(child := wait_first(pending))
        products += child.result()
        set_progress(pages - len(pending), pages)
        write_stream("log", f"{products} products imported")
    return products
