"""The built wheel, away from the checkout, runs the examples as the documentation prints them."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# The test has installed the wheel and named a database by itself.
REPLACED = ("pip install", "export DATABASE_URL", "make ")


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def run(*command, **options):
    outcome = subprocess.run(command, capture_output=True, text=True, timeout=90, **options)
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    return outcome.stdout + outcome.stderr


class Project:
    """An empty folder, and an environment with the wheel and this one's other packages."""

    def __init__(self, directory, wheel, database_url):
        home, self.directory = directory / "venv", directory / "project"
        self.directory.mkdir()
        venv.create(home, symlinks=True)
        python = home / "bin" / "python"
        pip = [sys.executable, "-m", "pip", "--python", python]
        run(*pip, "install", "--no-deps", "--no-index", wheel)
        # Python does not read the .pth files of a folder added this way, so the checkout stays out.
        (packages,) = home.glob("lib/*/site-packages")
        (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
        admin = home / "bin" / "django-admin"
        admin.write_text('#!/bin/sh\nexec python -m django "$@"\n')
        admin.chmod(0o755)
        self.env = {"PATH": f"{home / 'bin'}:{os.defpath}", "DATABASE_URL": database_url}

    def shell(self, script):
        return run("sh", "-ec", script, cwd=self.directory, env=self.env)

    def add(self, code):
        """Append a block to the file that its first line names."""
        with (self.directory / re.match(r"# ([\w/]+\.py)", code)[1]).open("a") as file:
            file.write(f"\n{code}")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the sdist, which is left beside it."""
    directory = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", directory, ROOT)
    (wheel,) = directory.glob("*.whl")
    return wheel


def test_the_wheel_holds_the_whole_package_and_nothing_else(wheel):
    files = (path for path in (ROOT / "django_durable_queues").rglob("*") if path.is_file())
    expected = {str(path.relative_to(ROOT)) for path in files if "__pycache__" not in path.parts}
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


@pytest.mark.parametrize("source", ["sdist", "git"])
def test_other_sources_install_the_same_files_as_the_wheel(wheel, source, tmp_path):
    (requirement,) = wheel.parent.glob("*.tar.gz")
    if source == "git":
        clone = tmp_path / "repository"
        shutil.copytree(ROOT / "django_durable_queues", clone / "django_durable_queues")
        for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
            shutil.copy(ROOT / name, clone)
        commit = "git -c user.name=Test -c user.email=test@example.com commit -qm Test"
        git = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
        run("sh", "-ec", f"git init -q; git add .; {commit}", cwd=clone, env=git)
        requirement = f"django-durable-queues @ git+{clone.as_uri()}"
    flags = ["--no-deps", "--no-index", "--no-build-isolation", "--no-compile", "--no-cache-dir"]
    run(sys.executable, "-m", "pip", "install", *flags, "--target", tmp_path / "site", requirement)
    files = (
        path for path in (tmp_path / "site/django_durable_queues").rglob("*") if path.is_file()
    )
    installed = {str(path.relative_to(tmp_path / "site")): path.read_bytes() for path in files}
    with zipfile.ZipFile(wheel) as archive:
        names = (name for name in archive.namelist() if ".dist-info/" not in name)
        assert installed == {name: archive.read(name) for name in names}


def test_the_readme_and_the_tutorial_run_in_a_new_project(wheel, cluster, tmp_path):
    project = Project(tmp_path, wheel, cluster.create_database("quick_start"))
    where = project.shell("python -c 'import django_durable_queues as d; print(d.__file__)'")
    assert Path(where.strip()).is_relative_to(tmp_path)

    output = ""
    for language, code in blocks("README.md"):
        if language == "python":
            project.add(code)
        else:
            lines = [line for line in code.splitlines() if not line.startswith(REPLACED)]
            output += project.shell("\n".join(lines))
    assert "Processed hello" in output
    assert "Succeeded shop.workflows.process_event" in output

    for language, code in blocks("docs/tutorial.md"):
        if language == "python":
            project.add(code)
    assert re.search(r"Ran 1 test .*\n\nOK", project.shell("python manage.py test"))
