"""Every break in tests/mutations is caught by a check in its lesson, and the tool that says so cannot be fooled."""

import json
import os
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

ROOT = Path(__file__).parent.parent
pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="tools/mutate.py forks")

LESSON = [
    "import random\nfrom pathlib import Path\nrandom.seed(0)\nPath('note').write_text('kept')",
    "#| exports\ndef double(x):\n    unused = 0\n    return x + x",
    "assert random.random() == random.Random(0).random() and Path('note').read_text() == 'kept'\nPath('note').unlink()",
    "display(double(3))\nassert double(3) == 6",
]


def mutate(*arguments):
    return subprocess.run([sys.executable, ROOT / "tools/mutate.py", *arguments], capture_output=True, text=True)


def mutate_lesson(folder, cells, *options, **fields):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    nbformat.write(notebook, folder / "lesson.ipynb")
    table = {"notebook": "lesson.ipynb", "equation": "Eq. 0", "function": "double", "old": "x + x", "new": "x"} | fields
    lines = [f"{key} = {json.dumps(value)}" for key, value in table.items()]
    (folder / "breaks.toml").write_text("\n".join(["[[mutation]]", *lines]))
    return mutate(folder / "breaks.toml", "--notebooks", folder, *options)


def test_every_break_is_caught():
    result = mutate()
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_caught_break_names_its_check_and_changes_no_file(tmp_path):
    result = mutate_lesson(tmp_path, LESSON, new="x - x")
    assert result.returncode == 0
    assert "caught   Eq. 0, double: assert double(3) == 6" in result.stdout
    assert nbformat.read(tmp_path / "lesson.ipynb", 4).cells[1].source == LESSON[1]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["breaks.toml", "lesson.ipynb"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"new": "2 * x"}, "survived"),
        ({"new": "x +"}, "SyntaxError"),
        ({"new": "x + y"}, "NameError"),
        ({"old": "unused = 0", "new": "assert False"}, "crashed"),
        ({"new": "__import__('os')._exit(0)"}, "died"),
        ({"old": "x"}, "occurs 4 times"),
        ({"old": "== 6"}, "occurs 0 times"),
        ({"function": "triple"}, "no exported cell defines triple"),
        ({"notebook": "absent.ipynb"}, "absent.ipynb: No such file"),
        ({"remark": "a key that does not exist"}, "remark"),
    ],
)
def test_only_a_failed_check_counts(tmp_path, fields, message):
    result = mutate_lesson(tmp_path, LESSON, **fields)
    assert result.returncode == 1
    assert message in result.stdout + result.stderr
    assert "Traceback" not in result.stderr


def test_a_check_that_always_fails_catches_nothing(tmp_path):
    result = mutate_lesson(tmp_path, [*LESSON[:2], "assert double(3) == 7"])
    assert result.returncode == 1
    assert "fails without a break" in result.stdout


def test_an_endless_break_is_stopped(tmp_path):
    result = mutate_lesson(tmp_path, LESSON, "--seconds", "0.2", new="__import__('time').sleep(600)")
    assert result.returncode == 1
    assert "ran past 0.2 seconds" in result.stdout
