"""mypy and pyright, run as a user would: with no plugin and none of this project's settings."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).with_name("typed_example.py")
ROOT = Path(__file__).parents[1]

COMMANDS = {
    "mypy": ["mypy", "--follow-imports=silent", "--cache-dir", ROOT / ".mypy_cache" / "example"],
    "pyright": ["pyright", "--pythonpath", sys.executable],
}


@pytest.mark.parametrize("checker", COMMANDS)
def test_wrong_arguments_are_rejected_and_results_inferred(checker, tmp_path):
    shutil.copy(EXAMPLE, tmp_path)
    (tmp_path / "django_durable_queues").symlink_to(ROOT / "django_durable_queues")
    command = [sys.executable, "-m", *COMMANDS[checker], EXAMPLE.name]
    environment = {"PATH": "", "HOME": str(tmp_path), "PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"}
    outcome = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    output = outcome.stdout + outcome.stderr
    lines = enumerate(EXAMPLE.read_text().splitlines(), 1)
    marked = {number for number, line in lines if line.endswith("# rejected")}
    found = re.findall(r"typed_example\.py:(\d+):.*error", output)
    assert set(map(int, found)) == marked, output
