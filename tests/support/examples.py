"""Turn a page of the docs into a Django project. Run as a module there, this plays its examples."""

import ast
import asyncio
import doctest
import json
import re
import subprocess
import sys
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass, field
from importlib import import_module
from pathlib import Path
from textwrap import dedent
from types import ModuleType

import django
from django.core.management import call_command

ROOT = Path(__file__).parents[2]

PART = re.compile(
    r"^ *```(?P<language>python|pycon)\n(?P<code>.*?)^ *```"
    r"|^<!-- test\n(?P<hidden>.*?)^-->"
    r"|^<!-- test: (?P<directive>.*?) -->",
    re.MULTILINE | re.DOTALL,
)

SKELETON = {
    "mysite/settings.py": """
from pathlib import Path
import environ
from tests.settings import *

BASE_DIR = Path(__file__).parents[1]
DATABASES = {"default": environ.Env().db("DATABASE_URL")}
INSTALLED_APPS = [app for app in INSTALLED_APPS if app != "tests.app"] + ["shop"]
ROOT_URLCONF = "mysite.urls"
ALLOWED_HOSTS = ["testserver"]
EMAIL_BACKEND = "django.core.mail.backends.locmem.EmailBackend"
""",
    "mysite/urls.py": """
from django.contrib import admin
from django.urls import path

urlpatterns = [path("admin/", admin.site.urls)]
""",
    "shop/models.py": "",
}

LAST_SETTINGS = """
import environ as _environ

INSTALLED_APPS = list(dict.fromkeys(INSTALLED_APPS))
for _database in DATABASES.values():
    _database.update(_environ.Env().db("DATABASE_URL"))
"""


@dataclass
class Block:
    page: str
    line: int
    code: str
    is_session: bool

    @property
    def file(self):
        named = re.match(r"# ([\w/]+\.py)", self.code)
        return named and named[1]

    def play(self, namespace):
        if self.is_session:
            test = doctest.DocTestParser().get_doctest(self.code, {}, "", self.page, self.line)
            test.globs = namespace
            flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
            if doctest.DocTestRunner(optionflags=flags).run(test, clear_globs=False).failed:
                sys.exit(1)
            return
        # Padded, so that a traceback shows the page's own lines.
        source = "\n" * self.line + self.code
        code = compile(source, self.page, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if coroutine := eval(code, namespace):
            asyncio.run(coroutine)


@dataclass
class Project:
    name: str
    blocks: list[Block] = field(default_factory=list)
    with_workers: bool = False

    @property
    def files(self):
        files = dict(SKELETON)
        for block in self.blocks:
            if block.file:
                files[block.file] = f"{files.get(block.file, '')}\n{block.code}"
        files["mysite/settings.py"] += LAST_SETTINGS
        return files

    def write(self, directory):
        for name, code in self.files.items():
            path = directory / name
            path.parent.mkdir(parents=True, exist_ok=True)
            (path.parent / "__init__.py").touch()
            path.write_text(code)
        (directory / "project.json").write_text(json.dumps(asdict(self)))

    def play(self):
        django.setup()
        call_command("migrate", run_syncdb=True, verbosity=0, skip_checks=True)
        for file in self.files:
            if not re.search(r"(tests|test_\w+|conftest|\.conf)\.py$", file):
                import_module(file.removesuffix(".py").replace("/", "."))
        call_command("check")
        sys.modules["shop.examples"] = shell = ModuleType("shop.examples")
        with _workers() if self.with_workers else nullcontext():
            for block in self.blocks:
                if not block.file:
                    block.play(vars(shell))


def projects_of(page):
    text = page.read_text()
    projects = [Project(page.stem)]
    for part in PART.finditer(text):
        project = projects[-1]
        match (part["directive"] or "").split():
            case []:
                line = text.count("\n", 0, part.start()) + 1
                code = dedent(part["code"] or part["hidden"])
                project.blocks.append(Block(str(page), line, code, part["language"] == "pycon"))
            case ["continues", other]:
                project.blocks += projects_of(ROOT / other)[0].blocks
            case ["with", "workers"]:
                project.with_workers = True
            case ["new", "project"]:
                projects.append(Project(f"{page.stem}-{len(projects) + 1}"))
            case _:
                raise ValueError(f"{page}: {part[0]} is not a known comment.")
    return projects


@contextmanager
def _workers():
    with subprocess.Popen([sys.executable, "-m", "django", "runworkers"]) as process:
        try:
            yield
        finally:
            process.terminate()


if __name__ == "__main__":
    stored = json.loads(Path("project.json").read_text())
    Project(**stored | {"blocks": [Block(**block) for block in stored["blocks"]]}).play()
