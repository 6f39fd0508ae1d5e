"""`hgnet build`, `extract` and `export`, the cache, and extraction on a Dask cluster."""

import errno
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import networkx as nx
import pandas as pd
import pytest
import torch

from hgnet_mgnn import Extractor, InputError, build_graph, load_graph, read_documents
from hgnet_mgnn.data.documents import SAMPLE
from hgnet_mgnn.data.files import read_jsonl, write_jsonl
from hgnet_mgnn.lab.cli import CACHE_FOLDER, FAILED, INCOMPLETE, INTERRUPTED, MISUSED, main
from hgnet_mgnn.pipeline import resuming

CHUNK = 1500  # characters: the sample makes four or five chunks
LOAD = Extractor.from_pretrained
SENTENCE = "We use a convolutional neural network for image classification."


def hgnet(*arguments):
    return main([str(argument) for argument in arguments])


def contents(folder):
    return {name: (Path(folder) / name).read_bytes() for name in ("graph.json", "graph.html")}


def rows_of(path):
    return [row for _, row in read_jsonl(path)]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(resuming, "CHUNK_CHARACTERS", CHUNK)


@pytest.fixture
def extracted(extractor, monkeypatch):
    """The ids of the documents that reach the model in this process. The default model is loaded only once."""
    ids, extract = [], Extractor.extract

    def counting(self, documents):
        ids.extend(document.id for document in documents)
        return extract(self, documents)

    monkeypatch.setattr(Extractor, "extract", counting)
    monkeypatch.setattr(
        Extractor, "from_pretrained", lambda *a, **k: LOAD(*a, **k) if any((*a, *k.values())) else extractor
    )
    return ids


@pytest.fixture(scope="module")
def fresh(extractor, tmp_path_factory):
    """The folder of the sample's graph, built in one go from Python."""
    folder = tmp_path_factory.mktemp("fresh")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(resuming, "CHUNK_CHARACTERS", CHUNK)
        build_graph(read_documents(), extractor).save(folder)
    return folder


def test_sample_shows_merging_acronyms_and_a_hierarchy(fresh, extracted, capsys):
    assert hgnet("build", "-o", "kg") == 0
    assert contents("kg") == contents(fresh)
    printed = capsys.readouterr()
    assert printed.out.startswith("Read 20 documents.\nExtracted 20.\nWrote kg") and printed.err == ""
    graph = load_graph("kg")
    networks = graph.concept("CNNs")
    assert networks == graph.concept("convolutional neural network")
    assert len({mention["document"] for mention in networks["mentions"]}) >= 4
    hierarchy = nx.DiGraph((edge["parent"], edge["child"]) for edge in graph.hierarchy)
    assert nx.has_path(hierarchy, graph.concept("neural networks")["id"], networks["id"])
    assert nx.dag_longest_path_length(hierarchy) >= 2


def test_hard_documents_end_to_end(cases_dir, extracted):
    cases = cases_dir / "documents.jsonl"
    assert hgnet("extract", cases, "-o", "out.jsonl") == 0
    rows = rows_of("out.jsonl")
    assert [(row["id"], row["text"]) for row in rows] == [(row["id"], row["text"]) for row in rows_of(cases)]
    for row in rows:
        assert all(row["text"][entity["start"] : entity["end"]] == entity["text"] for entity in row["entities"])
        starts = {e["start"] for e in row["entities"] if " ".join(e["text"].split()) == "convolutional neural network"}
        if row["id"] in ("empty", "blank"):
            assert row["entities"] == []
        else:
            assert len(starts) == (2 if row["id"] == "repeated" else 1), row["id"]
    assert hgnet("build", cases, "-o", "kg") == 0
    graph = load_graph("kg")
    assert [(d["id"], d["text"]) for d in graph.documents] == [(row["id"], row["text"]) for row in rows]
    assert len(graph.concept("convolutional neural network")["mentions"]) == 10
    assert hgnet("export", "kg", "--format", "graphml", "-o", "kg.graphml") == 0
    assert len(nx.read_graphml("kg.graphml")) == len(graph.concepts)


def test_boilerplate_in_plain_text_is_kept_but_adds_no_entities(extracted):
    text = (
        f"{SENTENCE} © 2024 IEEE Computational Intelligence Society. All rights reserved.\n\nReferences\n"
        "[1] A. First. Hidden Markov models for speech recognition. 2019.\n[2] B. Second. Random forests. 2020.\n"
    )
    Path("a.txt").write_text(text, "utf-8")
    assert hgnet("extract", "a.txt", "-o", "out.jsonl") == 0
    (row,) = rows_of("out.jsonl")
    assert row["text"] == text and row["entities"] and all(entity["end"] <= len(SENTENCE) for entity in row["entities"])


def test_titles_years_and_dois_reach_the_graph(extractor):
    paper = {"Title": "Seeing", "Abstract": SENTENCE, "Year": 2024, "DOI": "10.5555/a"}
    (document,) = build_graph(pd.DataFrame([paper, paper]), extractor).documents
    assert document == {
        "id": "10.5555/a",
        "title": "Seeing",
        "year": 2024,
        "doi": "10.5555/a",
        "text": f"Seeing\n\n{SENTENCE}",
    }


def test_bad_file_in_a_folder_is_named_and_shows_in_the_status(extracted, capsys):
    Path("papers").mkdir()
    Path("papers/good.txt").write_text(SENTENCE)
    Path("papers/bad\x1b[2J.pdf").write_text("not a PDF")
    for _ in range(2):  # the second time, the folder also holds the first run's output
        assert hgnet("build", "papers", "-o", "papers") == INCOMPLETE
        printed = capsys.readouterr()
        assert printed.err == "hgnet: skipped papers/bad\\x1b[2J.pdf: not a readable PDF; it is damaged or cut short\n"
        assert "Read 1 document (1 file skipped)." in printed.out
    for _ in range(2):
        assert hgnet("extract", "papers", "-o", "papers/out.jsonl", "--progress") == INCOMPLETE
        assert "Extracting" in capsys.readouterr().err
        assert [row["id"] for row in rows_of("papers/out.jsonl")] == ["good.txt"]


REFUSED = [
    ("build", MISUSED, "Missing option"),
    ("bild", MISUSED, "No such command"),
    ("build -o kg --nope", MISUSED, "No such option"),
    ("extract -o out.jsonl", MISUSED, "Missing argument"),
    ("build missing.bib -o kg", FAILED, "missing.bib: No such file"),
    ("build good.txt bad.jsonl -o kg", FAILED, "bad.jsonl, line 2: not valid JSON"),
    ("build good.txt -o kg --schema nope", FAILED, "no schema nope"),
    ("build good.txt -o kg --scheduler nope", FAILED, "not a scheduler's address"),
    ("build good.txt -o good.txt/kg", FAILED, "good.txt is not a folder"),
    ("build good.txt -o theirs", FAILED, "theirs/graph.json"),
    ("build good.txt -o newer", FAILED, "version 99"),
    ("extract good.txt -o theirs", FAILED, "it is a folder"),
    ("extract good.txt -o good.txt", FAILED, "also an input"),
    ("extract good.txt -o bad.jsonl", FAILED, "does not hold extractions"),
    ("export missing --format csv -o out", FAILED, "missing"),
    ("export newer --format csv -o out", FAILED, "version 99"),
]


@pytest.mark.parametrize(("command", "status", "message"), REFUSED, ids=[case[0] for case in REFUSED])
def test_refused_in_one_line_before_the_model_loads(command, status, message, tmp_path, monkeypatch, capsys):
    files = {
        "good.txt": SENTENCE,
        "bad.jsonl": '{"text": "a"}\n{',
        "theirs/graph.json": '{"nodes": []}',
        "newer/graph.json": '{"format_version": 99}',
    }
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    monkeypatch.setattr(Extractor, "from_pretrained", lambda *_, **__: pytest.fail("the model was loaded"))
    assert hgnet(*command.split()) == status
    printed = capsys.readouterr()
    assert printed.out == "" and len(printed.err.splitlines()) == 1 and message in printed.err
    assert {p.relative_to(tmp_path).as_posix(): p.read_text() for p in tmp_path.rglob("*") if p.is_file()} == files


def test_help_and_refusals_do_not_import_torch():
    code = (
        "import sys; from hgnet_mgnn.lab.cli import main\n"
        "statuses = [main(a.split()) for a in ('--help', 'build -h', '--version', 'build missing.txt -o kg')]\n"
        "sys.exit(statuses != [0, 0, 0, 1] or 'torch' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0
    assert all(f"\n  {name} " in done.stdout for name in ("build", "extract", "export", "canonicalize", "run", "sweep"))


def test_killed_build_resumes_to_the_same_bytes(fresh, extracted):
    code = (
        "import os, signal; from hgnet_mgnn.pipeline import resuming; from hgnet_mgnn.lab.cli import main\n"
        f"resuming.CHUNK_CHARACTERS, replace, calls = {CHUNK}, os.replace, []\n"
        "def dying(*paths):  # in the middle of storing the third chunk\n"
        "    calls.append(paths)\n"
        "    os.kill(os.getpid(), signal.SIGKILL) if len(calls) == 3 else replace(*paths)\n"
        "os.replace = dying; main(['build', '-o', 'kg'])"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == -signal.SIGKILL
    assert os.listdir("kg") == [CACHE_FOLDER]
    finished = sum(len(rows_of(path)) - 1 for path in Path("kg", CACHE_FOLDER).rglob("*.jsonl"))
    assert hgnet("build", "-o", "kg") == 0
    assert 0 < finished < 20 and extracted == [document.id for document in read_documents()[finished:]]
    assert contents("kg") == contents(fresh)


def test_more_papers_cost_only_themselves(fresh, extracted, capsys):
    papers = rows_of(SAMPLE)
    write_jsonl("papers.jsonl", [paper | {"id": f"old {paper['id']}"} for paper in papers[::2]])
    Path("kg").mkdir()
    Path("kg/notes.txt").write_text("mine")
    assert hgnet("build", "papers.jsonl", "-o", "kg") == 0
    extracted.clear()
    assert hgnet("build", "-o", "kg") == 0
    assert extracted == [paper["id"] for paper in papers[1::2]]
    assert "Extracted 10; 10 came from the cache." in capsys.readouterr().out
    added, whole = (
        {(m["document"], m["start"], m["end"]) for c in load_graph(f).concepts for m in c["mentions"]}
        for f in ("kg", fresh)
    )
    assert len(added & whole) >= 0.97 * len(added | whole)
    assert Path("kg/notes.txt").read_text() == "mine"


def test_changed_text_setting_or_precision_is_not_served_from_the_cache(extractor, monkeypatch):
    def cached(texts, using):
        return resuming.extract_documents(read_documents(texts), using, cache="cache").cached

    assert [cached([SENTENCE], extractor), cached([SENTENCE], extractor), cached([SENTENCE + " Yes."], extractor)] == [
        0,
        1,
        0,
    ]
    other = torch.bfloat16 if extractor.dtype == torch.float32 else torch.float32
    assert cached([SENTENCE], Extractor.from_pretrained(dtype=other)) == 0
    assert cached([SENTENCE], extractor.with_schema("scier")) == 0
    assert cached([SENTENCE], extractor.with_schema("scierc")) == 1
    monkeypatch.setattr(extractor, "threshold", 0.6)
    assert cached([SENTENCE], extractor) == 0


def test_damaged_cache_is_extracted_again_and_a_newer_one_refused(extractor):
    documents = read_documents()[:3]
    first = resuming.extract_documents(documents, extractor, cache="cache")
    (path,) = Path("cache").rglob("*.jsonl")
    lines = path.read_text("utf-8").splitlines(keepends=True)
    for damaged in (
        "",
        "".join(lines)[:-20],
        "".join(lines[:-1]),
        lines[0] + "{}\n" * 3,
        '{"format_version": 1, "documents": 3}\n',
    ):
        path.write_text(damaged, "utf-8")
        again = resuming.extract_documents(documents, extractor, cache="cache")
        assert again == first and again.cached == 0
    path.write_text(json.dumps({"format_version": 2}))
    with pytest.raises(InputError, match="format version 2 is newer"):
        resuming.extract_documents(documents, extractor, cache="cache")


@pytest.mark.parametrize(
    "failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()], ids=["full", "ctrl-c"]
)
@pytest.mark.parametrize("writes", [0, 1, 2])  # one chunk, then the two files of the graph
def test_full_disk_or_interrupt_leaves_the_old_graph_whole(writes, failure, extracted, monkeypatch, capsys):
    Path("a.txt").write_text(SENTENCE)
    Path("b.txt").write_text("We use beam search for machine translation.")
    assert hgnet("build", "a.txt", "-o", "kg") == 0
    before, allowed = contents("kg"), iter(range(writes))

    def flush(_):
        if next(allowed, None) is None:
            raise failure

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", flush)
        status = hgnet("build", "a.txt", "b.txt", "-o", "kg")
    (line,) = capsys.readouterr().err.strip().splitlines()
    assert (status, True) in ((FAILED, "No space left" in line), (INTERRUPTED, "interrupted" in line))
    assert contents("kg") == before and not list(Path("kg").rglob("*.part"))
    extracted.clear()
    assert hgnet("build", "a.txt", "b.txt", "-o", "kg") == 0
    assert extracted == ([] if writes else ["b.txt"])


def test_dask_cluster_gives_the_same_bytes(fresh, scheduler, extracted):
    assert hgnet("build", "-o", "kg", "--scheduler", scheduler) == 0
    assert contents("kg") == contents(fresh) and extracted == []
    assert hgnet("build", "-o", "kg") == 0  # what the workers found is in the cache
    assert contents("kg") == contents(fresh) and extracted == []


def test_number_of_threads_does_not_change_the_result(extractor):
    threads, results = torch.get_num_threads(), []
    try:
        for count in (1, 2):
            torch.set_num_threads(count)
            results.append(resuming.extract_documents(read_documents(), extractor))
            assert torch.get_num_threads() == count
    finally:
        torch.set_num_threads(threads)
    assert results[0] == results[1]


def test_worker_with_another_model_is_refused(extractor, monkeypatch):
    monkeypatch.setattr(extractor, "record", extractor.record.model_copy(update={"weights_digest": "other"}))
    with ThreadPoolExecutor(2) as pool, pytest.raises(InputError, match="a worker's copy of the default model differs"):
        build_graph([SENTENCE], extractor, executor=pool)
