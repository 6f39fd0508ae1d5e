"""Time `read_documents` on every format, beside the usual library call that only parses the same file.

python tools/time_readers.py [PAPERS]     prints the table in docs/speed.md; the default is 15,000 papers
"""

import csv
import json
import subprocess
import sys
import tempfile
import textwrap
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import bibtexparser
import pandas as pd
import rispy
from Bio import Medline
from reportlab.pdfgen.canvas import Canvas

from hgnet_mgnn import read_documents

Paper = dict[str, str]
TEMPLATES = {
    "papers.ris": "TY  - JOUR\nTI  - {title}\nAB  - {abstract}\nPY  - {year}\nDO  - {doi}\nER  - \n\n",
    "papers.bib": "@article{{{doi},\n title = {{{{{title}}}}},\n abstract = {{{latex}}},\n year = {year},\n doi = {{{doi}}}\n}}\n",
    "papers.nbib": "PMID- 1\nDP  - {year}\nTI  - {title}\nLID - {doi} [doi]\nAB  - {wrapped}\n\n",
    "savedrecs.txt": "PT J\nTI {title}\nAB {abstract}\nPY {year}\nDI {doi}\nER\n\n",
    "papers.xml": "<PubmedArticle><MedlineCitation><Article><ArticleTitle>{title}</ArticleTitle><Abstract><AbstractText>"
    "{abstract}</AbstractText></Abstract></Article></MedlineCitation></PubmedArticle>\n",
}
DECODE = [bibtexparser.middlewares.LatexDecodingMiddleware()]
USUAL: dict[str, tuple[str, Callable[[Path], Any]]] = {
    "papers.jsonl": ("pandas.read_json", partial(pd.read_json, lines=True)),
    "papers.csv": ("pandas.read_csv", pd.read_csv),
    "papers.xlsx": ("pandas.read_excel", pd.read_excel),
    "papers.bib": (
        "bibtexparser, decoding LaTeX",
        lambda path: bibtexparser.parse_file(str(path), append_middleware=DECODE),
    ),
    "papers.ris": ("rispy.load", partial(rispy.load, encoding="utf-8")),
    "savedrecs.txt": ("rispy.load", partial(rispy.load, encoding="utf-8", implementation=rispy.WokParser)),
    "papers.nbib": ("Bio.Medline.parse", lambda path: list(Medline.parse(path.read_text("utf-8").splitlines(True)))),
    "papers.xml": ("pandas.read_xml", partial(pd.read_xml, parser="etree", xpath=".//Abstract")),
}


def write_papers(folder: Path, count: int) -> None:
    """Distinct papers of about 1,400 characters, each with a copyright notice, in every format."""
    folder.mkdir()
    sample = [document.text.split("\n\n") for document in read_documents()]
    papers = []
    for i in range(count):
        abstract = (
            " ".join(sample[(i + k) % len(sample)][1] for k in range(5)) + f" It has {i} parts. © 2024 The Authors."
        )
        papers.append(
            {"title": f"{sample[i % len(sample)][0]} {i}", "abstract": abstract, "year": "2024", "doi": f"10.5555/{i}"}
        )
    (folder / "papers.jsonl").write_text("".join(json.dumps(paper) + "\n" for paper in papers))
    pd.DataFrame(papers).to_csv(folder / "papers.csv", index=False, quoting=csv.QUOTE_ALL)
    pd.DataFrame(papers).to_excel(folder / "papers.xlsx", index=False)
    for paper in papers:
        paper["wrapped"] = paper["abstract"].replace(", ", ",\n      ").replace(". ", ".\n      ")
        paper["latex"] = paper["abstract"].replace("It has", r"\emph{It} has 5\% of")
    for name, template in TEMPLATES.items():
        text = "".join(template.format(**paper) for paper in papers)
        (folder / name).write_text(
            f"<PubmedArticleSet>{text}</PubmedArticleSet>" if name.endswith("xml") else text, "utf-8"
        )
    (folder / "texts").mkdir()
    for i, paper in enumerate(papers):
        (folder / "texts" / f"{i}.txt").write_text(paper["abstract"], "utf-8")
    book = [paper["abstract"] for paper in papers[:900]]  # three to a page
    (folder / "book.md").write_text("".join(f"## Part {i}\n\n{text}\n\n" for i, text in enumerate(book)), "utf-8")
    canvas = Canvas(str(folder / "book.pdf"))
    for start in range(0, len(book), 3):
        page = canvas.beginText(30, 810)
        page.textLines(textwrap.wrap(" ".join(book[start : start + 3]), 95))
        canvas.drawText(page)
        canvas.showPage()
    canvas.save()


def seconds(work: Callable[[], object], repeats: int = 2) -> float:
    return min(timeit.repeat(work, "gc.enable()", time.process_time, repeats, 1, {"gc": sys.modules["gc"]}))


def main(count: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        small, large = Path(name, "small"), Path(name, "large")
        write_papers(small, 10)
        write_papers(large, count)
        print(f"| File | 10 papers, ms | {count:,} papers, s | Parsing alone, s | With |\n|---|---|---|---|---|")
        for file in (*USUAL, "texts", "book.md", "book.pdf"):
            assert len(read_documents(large / file)) == (1 if file.startswith("book") else count)
            ours = [seconds(partial(read_documents, folder / file)) for folder in (small, large)]
            library, parse = USUAL.get(file, ("", None))
            theirs = f"{seconds(partial(parse, large / file), 1):.2f}" if parse else ""
            print(f"| {file} | {1000 * ours[0]:.1f} | {ours[1]:.2f} | {theirs} | {library} |", flush=True)
        hgnet = str(Path(sys.executable).with_name("hgnet"))
        for command in ([hgnet, "--help"], [hgnet, "build", "missing.bib", "-o", "kg"]):
            run = partial(subprocess.run, command, capture_output=True, cwd=name)
            print(
                f"hgnet {' '.join(command[1:])}: {min(timeit.repeat(run, number=1, repeat=3)):.2f} s of wall-clock time"
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 15_000)
