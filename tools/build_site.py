"""Build the notebooks, the README and docs/ into a site, and check its links and mathematics.

python tools/build_site.py [FOLDER]      writes _docs/ unless told otherwise

Notebooks are shown with their stored outputs, so nothing runs, and Quarto works on a copy, so no source changes.
Mathematics becomes MathML, which needs neither a script nor a network.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from html.parser import HTMLParser
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import yaml

ROOT = Path(__file__).resolve().parent.parent
INSTALL = "micromamba create -y -p .venv/quarto -c conda-forge quarto"
SECTIONS = {
    "1_znerd": "Z-NERD: entities",
    "2_hgnet": "HGNet: relations",
    "3_mgnn": "MGNN: merging",
    "4_data": "Data",
    "5_graph": "The graph",
    "6_pipeline": "Pipeline",
    "7_lab": "Scores and runs",
    "experiments": "Experiments",
}
LINK = re.compile(r"\]\(([^)\s#:]+)(?:#[^)\s]*)?\)")
HEADING = re.compile(r"\A\s*# (.+)\n*((?:>.*\n?)*)")
DIRECTIVE = re.compile(r"^#\s?\| *(default_exp|exports|exporti|export|hide)\b.*\n?", re.MULTILINE)
STYLE = """
math[display="block"] { overflow: auto hidden; padding: 0.4em 0; }
math { font-family: "Latin Modern Math", "STIX Two Math", "Cambria Math", "DejaVu Math TeX Gyre", math; }
math[display="block"] mtable { math-style: normal; }
math[display="block"] mtd { padding-block: 0.4ex; }
main pre, main pre code { font-size: 0.75rem; }
.subtitle { font-weight: 400; }
.cell-output-display { overflow-x: auto; }
.exported div.sourceCode { border-left: 3px solid #0072b2; }
main table { font-size: 0.92em; }
main table col { width: auto !important; }
td code { white-space: normal; }
td a { word-break: normal; }
.cell-output-stdout pre code { white-space: pre-wrap; }
mtd[columnalign="right"] { text-align: -webkit-right !important; }
"""
HOME = '<!doctype html><meta charset="utf-8"><meta http-equiv="refresh" content="0; url=nbs/index.html">\n'


def quarto_command() -> list[str]:
    """Quarto, from the PATH or from .venv/quarto. The conda-forge build runs only once its environment is active."""
    found = shutil.which("quarto") or shutil.which("quarto", path=ROOT / ".venv/quarto/bin")
    if not found:
        sys.exit(f"The site needs Quarto: put it on the PATH (quarto.org), or run `{INSTALL}`")
    prefix = Path(found).resolve().parent.parent
    if not (prefix / "etc/conda/activate.d/quarto.sh").exists():
        return [found]
    activate = 'export CONDA_PREFIX="$0"; for s in "$0"/etc/conda/activate.d/*.sh; do . "$s"; done; exec "$@"'
    return ["bash", "-c", activate, str(prefix), found]


def pages() -> dict[str, list[Path]]:
    """The site's pages under their headings, in reading order."""
    folders = sorted({path.parent for path in (ROOT / "nbs").glob("[!.]*/*.ipynb")})
    lessons = {SECTIONS.get(folder.name, folder.name): sorted(folder.glob("*.ipynb")) for folder in folders}
    manual = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    return {"": sorted((ROOT / "nbs").glob("*.ipynb")), **lessons, "Manual": manual}


def titled(text: str) -> tuple[str, str]:
    """Quarto's front matter, from a leading `# Title` and `> summary`, and the text after them."""
    match = HEADING.match(text)
    if not match:
        return "", text
    summary = " ".join(line.lstrip("> ") for line in match[2].splitlines())
    return f"---\n{yaml.safe_dump({'title': match[1], 'subtitle': summary})}---\n", text[match.end() :]


def for_mathml(text: str) -> str:
    r"""MathML has no \tag, so an equation's number follows it as text. Nor does it leave a space after an operator."""
    text = re.sub(r"(\\operatorname\{\w+\}|\\(?:sin|tanh|ln|log))(?=[ \\])", r"\1\\,", text)
    return re.sub(r"\\tag\{([^}]*)\}", r"\\qquad\\text{(\1)}", text)


def stage_output(output: dict[str, Any]) -> dict[str, Any]:
    """HTML as a raw block of Markdown, since Quarto loads jQuery from the network for any HTML output."""
    html = "".join(output.get("data", {}).get("text/html", ""))
    if not html:
        return output
    fence = "`" * (3 + max(map(len, re.findall("`+", html)), default=0))
    return output | {"data": {"text/markdown": f"{fence}{{=html}}\n{html}\n{fence}\n".splitlines(keepends=True)}}


def stage_notebook(notebook: dict[str, Any]) -> dict[str, Any]:
    """The notebook without nbdev's directives. Exported code is marked, and folded unless it is `exports`."""
    cells: list[dict[str, Any]] = []
    for cell in notebook["cells"]:
        source = "".join(cell["source"])
        if cell["cell_type"] == "markdown":
            if not cells:
                front, source = titled(source)
                cells.append({"cell_type": "raw", "metadata": {}, "source": [front]})
            source = for_mathml(source)
        elif directives := set(DIRECTIVE.findall(source)):
            source = DIRECTIVE.sub("", source)
            if "hide" in directives or not source.strip():
                continue
            if directives & {"export", "exporti"}:
                summary = "Imports" if source.startswith(("import ", "from ")) else "Code"
                source = f"#| code-fold: true\n#| code-summary: {summary}\n{source}"
            source = f"#| classes: exported\n{source}"
        if "outputs" in cell:
            cell = cell | {"outputs": [stage_output(output) for output in cell["outputs"]]}
        cells.append(cell | {"source": source.splitlines(keepends=True)})
    return notebook | {"cells": cells}


def stage(folder: Path) -> None:
    """Lay out a Quarto project with the repository's own paths, so that a relative link means the same in both."""
    contents: list[Any] = []
    for heading, paths in pages().items():
        names = [path.relative_to(ROOT).as_posix() for path in paths]
        contents += [{"section": heading, "contents": names}] if heading else names
    queue = [path for paths in pages().values() for path in paths]
    for path in queue:  # grows by the files that pages link to
        copy = folder / path.relative_to(ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".ipynb":
            notebook = stage_notebook(json.loads(path.read_text(encoding="utf-8")))
            copy.write_text(json.dumps(notebook), encoding="utf-8")
            prose = "\n".join("".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "markdown")
        elif path.suffix == ".md":
            prose = "".join(titled(for_mathml(path.read_text(encoding="utf-8"))))
            copy.write_text(prose, encoding="utf-8")
        else:
            shutil.copy(path, copy)
            continue
        for target in sorted({(path.parent / unquote(name)).resolve() for name in LINK.findall(prose)}):
            files = sorted(target.iterdir()) if target.is_dir() else [target]
            queue += [file for file in files if file.is_file() and file.is_relative_to(ROOT) and file not in queue]
    rendered = [path.relative_to(ROOT).as_posix() for path in queue if path.suffix in (".ipynb", ".md")]
    resources = [path.relative_to(ROOT).as_posix() for path in queue if path.suffix not in (".ipynb", ".md")]
    sidebar = {"style": "docked", "collapse-level": 1, "contents": contents}
    settings = {
        "project": {"type": "website", "render": rendered, "resources": resources},
        "website": {"title": "hgnet-mgnn", "page-navigation": True, "sidebar": sidebar},
        "execute": {"enabled": False},
        "format": {
            "html": {
                "from": "markdown+gfm_auto_identifiers+lists_without_preceding_blankline-citations-implicit_figures",
                "html-math-method": "mathml",
                "highlight-style": "github",
                "code-overflow": "wrap",
                "grid": {"sidebar-width": "270px", "body-width": "1040px", "margin-width": "220px"},
                "css": "site.css",
                "toc": True,
            }
        },
    }
    (folder / "_quarto.yml").write_text(yaml.safe_dump(settings), encoding="utf-8")
    (folder / "site.css").write_text(STYLE, encoding="utf-8")


class Page(HTMLParser):
    """What a built page offers to links, links to, and loads."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.ids: set[str | None] = set()
        self.links: list[str] = []
        self.faults: list[str] = []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = dict(attrs)
        self.ids.add(values.get("id"))
        if address := values.get("href") or values.get("src"):
            if not urlsplit(address).netloc:
                self.links += [] if urlsplit(address).scheme else [address]
            elif tag != "a":
                self.faults.append(f"loads {address} from the network")
        if tag == "span" and "math" in (values.get("class") or "").split():
            self.faults.append("has a formula that did not become MathML")


def faults(site: Path) -> list[str]:
    """Dead links, raw TeX and whatever would need a network."""
    built = {path.resolve(): Page(path) for path in sorted(site.rglob("*.html"))}
    found = []
    for path, page in built.items():
        for link in page.links:
            parts = urlsplit(link)
            target = (path.parent / unquote(parts.path)).resolve() if parts.path else path
            lost = parts.fragment and target in built and unquote(parts.fragment) not in built[target].ids
            if lost or not target.exists():
                page.faults.append(f"has a dead link to {link}")
        found += [f"{path.relative_to(site.resolve())} {fault}" for fault in dict.fromkeys(page.faults)]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path, default=ROOT / "_docs")
    output = parser.parse_args().folder
    if output.exists() and not (output / "site_libs").is_dir() and (output.is_file() or any(output.iterdir())):
        sys.exit(f"{output} holds something other than an earlier site: name another folder")
    quarto = quarto_command()
    with tempfile.TemporaryDirectory() as name:
        project = Path(name)
        stage(project)
        if subprocess.run([*quarto, "render", "--log-level", "warning"], cwd=project).returncode:
            sys.exit("Quarto could not build the site")
        (project / "_site/index.html").write_text(HOME, encoding="utf-8")
        shutil.rmtree(output / "site_libs", ignore_errors=True)
        shutil.copytree(project / "_site", output, dirs_exist_ok=True)
        found = faults(project / "_site")
    print(f"Open {os.path.relpath(output / 'index.html')}")
    if found:
        sys.exit("\n".join(found))


if __name__ == "__main__":
    main()
