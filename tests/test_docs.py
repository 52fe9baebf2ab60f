"""The docs build without warnings, and their examples run.

Each page gets a new Django project (`mysite`, with the app `shop`, the admin and this package) and
an empty database. Run one page with `pytest tests/test_docs.py -k flow-control`.

- A `python` block whose first line names a file, as `# shop/workflows.py` or
  `# mysite/settings.py, at the end` does, is appended to that file. All files are written first,
  then imported. Models get tables. Whatever DATABASES says, each alias leads to that database.
- Other `python` blocks, and `pycon` blocks (doctests, where `...` matches anything), then run in
  order in one namespace, as in `manage.py shell`. A `python` block may use `await`.
- Last, pytest runs the files named `tests.py` or `test_*.py`.

No worker runs: use `django_durable_queues.testing`. A comment that starts with `<!-- test` on a
line of its own is a `python` block that readers do not see. Use it for stand-ins and assertions:

    <!-- test
    from django_durable_queues.testing import run_until_idle
    run_until_idle()
    assert handle.result() == 3
    -->

These comments apply to their whole project:

    <!-- test: continues README.md -->   start with that page's blocks
    <!-- test: with workers -->          run `runworkers` meanwhile; it sees only what is in files
    <!-- test: new project -->           what follows gets its own project, at a second's cost

Write plain Markdown with relative links to `.md` files and no Sphinx directives, so that a page
reads well in the repository. Link each page from docs/index.md, which makes the site's navigation.
"""

import inspect
import os
import re
import subprocess
import sys
from uuid import uuid4

import pytest
from django.dispatch import Signal

import django_durable_queues as api
from django_durable_queues import conf, signals, testing
from django_durable_queues.api import schedules
from django_durable_queues.api.local import LocalWorkflow
from django_durable_queues.api.options import Using
from django_durable_queues.api.steps import StepFunction
from tests.support.examples import ROOT, Project, projects_of

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
PROJECTS = [project for page in PAGES for project in projects_of(page) if project.blocks]


def run(*command, **options):
    outcome = subprocess.run([sys.executable, *command], capture_output=True, text=True, **options)
    if outcome.returncode:
        pytest.fail(outcome.stdout + outcome.stderr, pytrace=False)


def play(project, directory, database_url):
    project.write(directory)
    env = {
        **os.environ,
        "DATABASE_URL": database_url,
        "DJANGO_SETTINGS_MODULE": "mysite.settings",
        "PYTHONPATH": os.pathsep.join([str(directory), str(ROOT)]),
    }
    run("-m", "tests.support.examples", cwd=directory, env=env)
    if tests := [file for file in project.files if re.search(r"(tests|test_\w+)\.py$", file)]:
        run("-m", "pytest", "-q", *tests, cwd=directory, env=env)


@pytest.fixture(scope="module")
def migrated(cluster, tmp_path_factory):
    name = f"docs_{uuid4().hex}"
    play(Project("empty"), tmp_path_factory.mktemp("docs"), cluster.create_database(name))
    return name


@pytest.fixture
def database_url(cluster, migrated):
    name = f"page_{uuid4().hex}"
    yield cluster.create_database(name, template=migrated)
    cluster.drop_database(name)


@pytest.mark.parametrize("project", PROJECTS, ids=lambda project: project.name)
def test_the_examples_run(project, database_url, tmp_path):
    play(project, tmp_path, database_url)


@pytest.mark.parametrize(
    "example",
    ["```python\nraise KeyError('wrong')\n```\n", "```pycon\n>>> 'wrong'\n'right'\n```\n"],
    ids=["python", "pycon"],
)
def test_a_wrong_example_fails(example, database_url, tmp_path):
    (page := tmp_path / "page.md").write_text(example)
    (project,) = projects_of(page)
    with pytest.raises(pytest.fail.Exception, match=r"(?s)page\.md.*wrong"):
        play(project, tmp_path, database_url)


def test_the_site_builds_without_warnings(tmp_path):
    run("-m", "sphinx", "-W", "-q", "-c", "docs", ".", tmp_path, cwd=ROOT)
    assert "docs/index.html" in (tmp_path / "index.html").read_text()
    assert "tutorial.html" in (tmp_path / "docs" / "index.html").read_text()


def missing_from(page, names):
    """Those of the names that the page never sets as code."""
    code = re.findall(r"(?<!`)`([^`\n]+)`", (ROOT / "docs" / page).read_text())
    return {*names} - {*re.findall(r"\w+", " ".join(code))}


def test_the_reference_has_every_public_name_and_option():
    names = [*api.__all__, *testing.__all__, *Using.__annotations__]
    names += schedules.Options.__annotations__
    names += [name for name, value in vars(signals).items() if isinstance(value, Signal)]
    for cls in (api.Handle, api.WorkflowQueue):
        names += [name for name in dir(cls) if not name.startswith("_")]
    for cls in (api.WorkflowQueue, LocalWorkflow, StepFunction, api.Backoff, api.Rate):
        names += inspect.signature(cls).parameters
    assert missing_from("reference/api.md", names) - {"function"} == set()


def test_the_reference_has_every_setting_and_system_check():
    source = "".join(path.read_text() for path in (ROOT / api.__name__).rglob("*.py"))
    checks = re.findall(r"\b[EW]\d{3}(?=\")", source)
    assert checks
    assert missing_from("reference/settings.md", [*conf.READERS, *checks]) == set()
