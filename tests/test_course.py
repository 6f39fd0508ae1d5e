"""The tour's table and every link stay true, each lesson has its parts, and the site builds."""

import importlib
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import tomllib
from operator import attrgetter
from pathlib import Path
from urllib.parse import unquote

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

ROOT = Path(__file__).parent.parent
NBS = ROOT / "nbs"
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/*.md"), *NBS.glob("*.ipynb"), *NBS.glob("[!.]*/*.ipynb")])
MUTATIONS = [m for path in ROOT.glob("tests/mutations/*.toml") for m in tomllib.loads(path.read_text())["mutation"]]


def cells(path, kind):
    return [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == kind]


def prose(path):
    text = path.read_text() if path.suffix == ".md" else "\n".join(cell.source for cell in cells(path, "markdown"))
    return re.sub(r"```.*?```", "", text, flags=re.DOTALL)


def links(text):
    return re.findall(r"\]\(([^)\s:]+)\)", re.sub(r"`[^`\n]*`|\$\$[^$]+\$\$|\$[^$]+\$", "", text))


def section(title):
    return prose(NBS / "index.ipynb").split(f"## {title}\n")[1].split("\n## ")[0]


def equation_rows():
    """Each row of the tour's table as its equation, notebook, functions and the names that its check mentions."""
    rows = [
        line.split(" | ") for line in section("From equation to code").splitlines() if re.match(r"\|.*\.ipynb\)", line)
    ]
    return [(a, links(b)[0], re.findall(r"`(.+?)`", c), re.findall(r"`(.+?)`", d)) for a, b, c, d in rows]


def test_every_link_leads_somewhere():
    dead = []
    for page in PAGES:
        for link in links(prose(page)):
            name, _, anchor = unquote(link).partition("#")
            target = page.parent / name if name else page
            if not target.exists():
                dead.append((page.name, link))
            elif anchor and target.suffix in (".md", ".ipynb"):
                headings = re.findall(r"^#+ (.+)", prose(target), flags=re.MULTILINE)
                if anchor.lower() not in {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}:
                    dead.append((page.name, link))
    assert dead == []


def test_the_table_names_real_functions_and_checks():
    for equation, notebook, functions, checks in equation_rows():
        code = [cell.source for cell in cells(NBS / notebook, "code")]
        module = importlib.import_module("hgnet_mgnn." + re.search(r"default_exp (\S+)", "\n".join(code))[1])
        assert functions and all(attrgetter(name)(module).__module__ == module.__name__ for name in functions), equation
        unexported = "\n".join(source for source in code if not re.match(r"#\s?\| export", source))
        assert checks and all(name in unexported for name in checks), equation


def test_the_table_has_every_equation_and_each_row_has_a_break():
    rows = equation_rows()
    numbers = {int(number) for equation, *_ in rows for number in re.findall(r"Eq\. (\d+)", equation)}
    assert numbers == set(range(1, 13))
    broken = {(mutation["notebook"], part) for mutation in MUTATIONS for part in mutation["function"].split(".")}
    for equation, notebook, functions, _ in rows:
        assert any((notebook, name.split(".")[-1]) in broken for name in functions), equation
    assert {notebook for notebook, _ in broken} == {notebook for _, notebook, _, _ in rows}


def test_the_reading_order_leaves_no_lesson_out():
    listed = {NBS / link for link in links(section("Reading order"))}
    assert listed >= {*NBS.glob("[123]_*/*.ipynb"), *(NBS / notebook for _, notebook, _, _ in equation_rows())}


@pytest.mark.parametrize("lesson", sorted({mutation["notebook"] for mutation in MUTATIONS}))
def test_a_lesson_has_a_figure_and_checked_solutions(lesson):
    code = cells(NBS / lesson, "code")
    solutions = [cell.source for cell in code if re.search(r'code-summary: "Solution"', cell.source)]
    assert len(solutions) >= 2 and all("assert" in solution for solution in solutions)
    assert any("image/png" in output.get("data", {}) for cell in code for output in cell.outputs)


def test_the_tour_shows_its_figures():
    outputs = [output for cell in cells(NBS / "index.ipynb", "code") for output in cell.outputs]
    assert sum("image/png" in output.get("data", {}) for output in outputs) >= 2


@pytest.fixture
def project(tmp_path):
    """A repository with the site tool, one lesson and one page of the manual."""
    for folder in ("tools", "docs", "nbs/1_znerd"):
        (tmp_path / folder).mkdir(parents=True)
    shutil.copy(ROOT / "tools/build_site.py", tmp_path / "tools")
    (tmp_path / "README.md").write_text("# Read me\n\n[The lesson](nbs/1_znerd/01_lesson.ipynb)\n")
    (tmp_path / "docs/page.md").write_text(
        "# Page\n\n## 2 parts\n\n[The tool](../tools/build_site.py), [all](../tools)\n"
    )
    lesson = [
        new_markdown_cell("# Title: a lesson\n\n> Summary.\n\n$$x^2 \\tag{7}$$\n\n[Page](../../docs/page.md#2-parts)"),
        new_code_cell("#| default_exp lesson"),
        new_code_cell("#| exports\nshown = 1", outputs=[new_output("stream", name="stdout", text="stored output")]),
        new_code_cell("table", outputs=[new_output("display_data", {"text/html": "<p>```</p><b>rich output</b>"})]),
        new_code_cell('# | code-fold: true\n# | code-summary: "Solution"\nraise SystemExit("must not run")'),
    ]
    kernel = {"kernelspec": {"name": "python3", "language": "python", "display_name": "python3"}}
    nbformat.write(new_notebook(cells=lesson, metadata=kernel), tmp_path / "nbs/1_znerd/01_lesson.ipynb")
    nbformat.write(new_notebook(cells=[new_markdown_cell("# Tour")], metadata=kernel), tmp_path / "nbs/index.ipynb")
    return tmp_path


def build(project, *arguments, **environment):
    command = [sys.executable, "tools/build_site.py", *arguments]
    return subprocess.run(command, cwd=project, env=os.environ | environment, capture_output=True, text=True)


def test_without_quarto_one_line_says_how_to_get_it(project):
    result = build(project, PATH="")
    assert result.returncode == 1 and len(result.stderr.splitlines()) == 1 and "conda-forge quarto" in result.stderr


def test_the_site_is_not_built_over_other_files(project):
    result = build(project, "docs")
    assert result.returncode == 1 and "name another folder" in result.stderr


def test_the_site_shows_mathematics_code_and_folded_solutions(project):
    quarto = shutil.which("quarto") or shutil.which("quarto", path=ROOT / ".venv/quarto/bin")
    if not quarto:
        pytest.skip("needs Quarto")
    sources = {path: path.read_bytes() for path in project.rglob("*") if path.is_file()}
    result = build(project, PATH=f"{Path(quarto).parent}{os.pathsep}{os.environ['PATH']}")
    assert result.returncode == 0, result.stderr
    page = (project / "_docs/nbs/1_znerd/01_lesson.html").read_text()
    for part in ("Title: a lesson", "<msup>", "(7)", "shown", "stored output", "<summary>Solution</summary>"):
        assert part in page
    assert "<b>rich output</b>" in page and re.search(r'class="[^"]*\bexported\b', page)
    assert "default_exp" not in page and "code-summary" not in page
    assert sources == {path: path.read_bytes() for path in sources}


def test_dead_links_raw_tex_and_remote_files_are_found(tmp_path):
    specification = importlib.util.spec_from_file_location("build_site", ROOT / "tools/build_site.py")
    specification.loader.exec_module(tool := importlib.util.module_from_spec(specification))
    (tmp_path / "good.html").write_text('<a id="top" href="#top"></a><a href="https://example.org"></a>')
    (tmp_path / "bad.html").write_text(
        '<a href="good.html#top"></a><a href="good.html#lost"></a><img src="lost.png">'
        '<script src="https://example.org/x.js"></script><span class="math inline">$\\oops$</span>'
    )
    assert sorted(tool.faults(tmp_path)) == [
        "bad.html has a dead link to good.html#lost",
        "bad.html has a dead link to lost.png",
        "bad.html has a formula that did not become MathML",
        "bad.html loads https://example.org/x.js from the network",
    ]
