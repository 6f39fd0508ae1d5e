"""Time what can be done with a saved graph: loading, saving, exports, queries and the page in Chromium.

python tools/time_graph.py kg              the graph as it is
python tools/time_graph.py kg --copies 10  as if it had ten times the papers
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from hgnet_mgnn.graph.exports import FORMATS
from hgnet_mgnn.graph.model import KnowledgeGraph, count_papers, load_graph
from hgnet_mgnn.graph.storage import Record
from hgnet_mgnn.lab.timing import best_seconds

# Each action runs in the page, and is timed until the frame after it has been drawn.
PAGE_ACTIONS = {
    "first search": "$('search').value = 'net'; $('search').dispatchEvent(new Event('input'))",
    "next search": "$('search').value = 'e'; $('search').dispatchEvent(new Event('input'))",
    "first concept": "document.querySelector('#browser .row').click()",
    "edge": "document.querySelector('.edge').dispatchEvent(new Event('click'))",
    "paper": "document.querySelector('cite .link').click()",
    "hierarchy": "document.querySelector('[data-tab=hierarchy]').click()",
    "overview": "$('home').click()",
    "filter": "document.querySelector('#types .chip').click()",
}


def enlarged(graph: KnowledgeGraph, copies: int) -> KnowledgeGraph:
    """Every paper several times. A concept of one paper is new in each copy, and the others are shared."""
    local = {concept["id"] for concept in graph.concepts if count_papers(concept["mentions"]) == 1}

    def repeated(records: list[Record], ids: tuple[str, ...], spans: str | None = None) -> list[Record]:
        merged: dict[tuple[int, int], Record] = {}
        for index, record in enumerate(records):
            for copy in range(copies):
                names = {key: f"{record[key]}.{copy}" for key in ids if record[key] in local}
                made = merged.setdefault((index, copy if names else 0), record | names | ({spans: []} if spans else {}))
                if spans:
                    made[spans] += [span | {"document": f"{span['document']}.{copy}"} for span in record[spans]]
        return list(merged.values())

    return KnowledgeGraph(
        [document | {"id": f"{document['id']}.{copy}"} for copy in range(copies) for document in graph.documents],
        repeated(graph.concepts, ("id",), "mentions"),
        repeated(graph.relations, ("head", "tail"), "evidence"),
        repeated(graph.hierarchy, ("parent", "child")),
        graph.meta,
    )


def report(name: str, seconds: float) -> None:
    print(f"{name:28}{1000 * seconds:10.1f} ms", flush=True)


def time_library(graph: KnowledgeGraph, folder: Path, repeats: int) -> None:
    name = graph.concepts[0]["id"]
    command = "from hgnet_mgnn.lab.cli import main; main()"
    export = [sys.executable, "-c", command, "export", str(folder), "--format", "csv", "-o", str(folder / "csv")]
    works: dict[str, Callable[[], object]] = {
        "save": lambda: graph.save(folder),
        "load": lambda: load_graph(folder),
        **{f"export {format}": partial(graph.export, format, folder / format) for format in FORMATS},
        "hgnet export --format csv": lambda: subprocess.run(export, check=True, capture_output=True),
        "to_dataframes": graph.to_dataframes,
        "to_networkx": graph.to_networkx,
        "to_pyg": graph.to_pyg,
        "first find": lambda: replace(graph).find("network"),
        "first ancestors": lambda: replace(graph).ancestors(name),
        "find": lambda: graph.find("network"),
        "search": lambda: graph.search("network"),
        "descendants of largest": lambda: graph.descendants(name),
        "evidence of largest": lambda: graph.evidence(name),
    }
    for label, work in works.items():
        report(label, best_seconds(work, repeats))


def time_page(path: Path, chromium: str) -> None:
    from playwright.sync_api import sync_playwright

    drawn = "await new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])
        page = browser.new_page(viewport={"width": 1440, "height": 860})
        page.goto(path.as_uri())
        report("page: open", page.evaluate(f"async () => {{ {drawn}; return performance.now() }}") / 1000)
        for name, action in PAGE_ACTIONS.items():
            timed = f"const start = performance.now(); {action}; {drawn}; return performance.now() - start"
            report(f"page: {name}", page.evaluate(f"async () => {{ {timed} }}") / 1000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("graph", help="a folder that hgnet build wrote")
    parser.add_argument("--copies", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=2, help="the best of this many runs is reported")
    arguments = parser.parse_args()
    graph = enlarged(load_graph(arguments.graph), arguments.copies)
    print(graph.summary())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        time_library(graph, folder, arguments.repeats)
        print(*(f"{path.name}: {path.stat().st_size / 1e6:.1f} MB" for path in sorted(folder.glob("graph.*"))))
        if chromium := shutil.which("chromium"):
            time_page(folder / "graph.html", chromium)


if __name__ == "__main__":
    main()
