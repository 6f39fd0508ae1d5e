"""Every reader, on real exports and on files as people save them."""

import csv
import io
import json
import re
import subprocess
import sys

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hgnet_mgnn import Document, InputError, read_documents
from hgnet_mgnn.data import documents as documents_module
from hgnet_mgnn.data.documents import SkippedFileWarning
from hgnet_mgnn.data.tables import MAX_FILE_BYTES, read_table

TITLE = "Gated units for naïve machine translation"
ABSTRACT = "We use LSTMs, which cut errors by 3% & more."
DOI = "10.5555/gated_1"  # 10.5555 is the prefix set aside for tests
TEXT, META = f"{TITLE}\n\n{ABSTRACT}", {"title": TITLE, "year": 2024, "doi": DOI}
NOTICE = " © 2024 Elsevier B.V. All rights reserved."

RIS = f"TY  - JOUR\nTI  - {TITLE}\nAB  - {ABSTRACT}{NOTICE}\nPY  - 2024///\nDO  - https://doi.org/{DOI}\nER  - \n"
MEDLINE = f"PMID- 1\nDP  - 2024 Feb\nTI  - {TITLE}\nLID - S1 [pii]\nLID - {DOI} [doi]\nAB  - {ABSTRACT[:13]} \n      {ABSTRACT[14:]}\n"
WOS = f"FN Clarivate\nVR 1.0\nPT J\nTI {TITLE[:11]}\n   {TITLE[12:]}\nAB {ABSTRACT} (C) 2024 IEEE.\nPY 2024\nDI {DOI}\nER\n\nEF"
BIB = r"""@string{y = "2024"}
@Article{gates, Title = {Gated {units} for na{\"\i}ve
   \emph{machine translation}}, year = y, doi = {10.5555/gated\_1},
 abstract = "We use {LSTM}s, which cut errors by 3% \& more. \textcopyright{} 2024 IEEE."}"""
XML = f"""<PubmedArticleSet><PubmedArticle><MedlineCitation><PMID>1</PMID><Article>
<Journal><JournalIssue><PubDate><MedlineDate>2024 Jan-Feb</MedlineDate></PubDate></JournalIssue></Journal>
<ArticleTitle>{TITLE}</ArticleTitle><Abstract><AbstractText Label="A">We use <i>LSTM</i>s,</AbstractText>
<AbstractText>which cut errors by 3% &amp; more.</AbstractText><CopyrightInformation>Ours</CopyrightInformation></Abstract>
</Article></MedlineCitation><PubmedData><ArticleIdList><ArticleId IdType="doi">{DOI}</ArticleId></ArticleIdList>
<ReferenceList><Reference><ArticleIdList><ArticleId IdType="doi">10.5555/cited</ArticleId></ArticleIdList></Reference>
</ReferenceList></PubmedData></PubmedArticle></PubmedArticleSet>"""
ROW = {"title": TITLE, "abstract": ABSTRACT, "year": 2024, "doi": DOI}
CSV = f'Title,Abstract,Year,DOI\n{TITLE},"{ABSTRACT}",2024,{DOI}\n'
ONE_PAPER = {
    "a.ris": RIS,
    "embase.ris": RIS.replace("AB ", "N2 ").replace("TI ", "T1 ").replace("PY ", "Y1 "),
    "one-space.ris": RIS.replace("  - ", " - "),
    "retyped.ris": RIS.replace("AB  - ", "AB\xa0\xa0– "),
    "preamble.ris": "Provider: Somewhere\nContent: text/plain\n\n" + RIS,
    "paragraphs.ris": RIS.replace("LSTMs, ", "LSTMs,\n\n"),
    "two-tags.ris": RIS.replace("LSTMs, ", "LSTMs,\nAB  - "),
    "ris.txt": RIS,
    "a.nbib": MEDLINE,
    "medline.ris": MEDLINE,
    "medline.txt": "\n" + MEDLINE,
    "savedrecs.txt": WOS,
    "tabs.txt": f"PT\tTI\tAB\tPY\tDI\nJ\t{TITLE}\t{ABSTRACT}\t2024\t{DOI}\t\n",
    "a.bib": BIB,
    "a.xml": XML,
    "a.jsonl": json.dumps(ROW),
    "list.json": json.dumps([ROW], indent=1),
    "one.json": json.dumps(ROW, indent=1),
    "wrapped.json": json.dumps({"total": 1, "data": [ROW]}),
    "csl.json": json.dumps(
        [{"title": [TITLE], "abstract": f"<jats:p>{ABSTRACT}</jats:p>", "DOI": DOI, "issued": {"date-parts": [[2024]]}}]
    ),
    "a.csv": CSV,
    "A.CSV": CSV.replace("Title,Abstract", " TITLE , abstract note"),
    "titled.csv": "My search\n,,\n\n" + CSV + ",,,\n   \n",
    "fenced.csv": f"```csv\n{CSV}```\n",
    "joined.csv": CSV + CSV,
    "semicolons.csv": f"sep=;\ntitle;abstract;year;doi\n{TITLE};{ABSTRACT};2024.0;{DOI};\n",
    "html.csv": CSV.replace("LSTMs", "<i>LSTM</i>s").replace("&", "&amp;"),
    "a.tsv": f"doi\tyear\tabstract\ttitle\n{DOI}\t2024\t{ABSTRACT}\t{TITLE}\n",
}


def write(folder, name, content):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def jsonl(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.mark.parametrize("name", ONE_PAPER)
@pytest.mark.parametrize(("start", "line_end"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_one_paper_reads_the_same_from_every_format(tmp_path, name, start, line_end):
    (document,) = read_documents(write(tmp_path, name, start + ONE_PAPER[name].replace("\n", line_end)))
    assert (document.text, document.meta) == (TEXT, META)


def test_all_formats_in_one_folder_count_once(tmp_path):
    for name, content in ONE_PAPER.items():
        write(tmp_path, name, content)
    documents = read_documents(tmp_path)
    assert [document.text for document in documents] == [TEXT]
    assert str(documents.summary) == f"1 document ({len(ONE_PAPER)} duplicates merged)"  # joined.csv has it twice


def test_workbook_with_a_title_several_sheets_and_numbers(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the search"])
    sheet = book.create_sheet("Papers")
    for row in (
        ["Results"],
        [],
        [None, "ID", "Article Title", "Abstract", "Year", "DOI"],
        [None, 7, *ROW.values()],
        [],
        [None, "Total"],
    ):
        sheet.append(row)
    more = book.create_sheet("More")
    more.append(["title", "abstract"])
    more.append([1984, None])
    book.save(tmp_path / "a.xlsx")
    assert read_documents(tmp_path / "a.xlsx") == [
        Document("7", TEXT, META),
        Document("a.xlsx#3", "1984", {"title": "1984"}),
    ]


EXPORTS = {  # records, and those with an abstract
    "embase.csv": (10, 8),
    "embase.ris": (10, 8),
    "googlescholar.ris": (10, 0),
    "mendeley.ris": (10, 8),
    "pubmed.ris": (50, 49),
    "pubmed.xml": (1, 1),
    "scopus.bib": (24, 24),
    "scopus.csv": (10, 10),
    "scopus.ris": (10, 10),
    "wos.bib": (29, 29),
    "wos_savedrecs.txt": (20, 20),
    "zotero.csv": (10, 8),
    "zotero.ris": (10, 8),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_real_exports(data_dir, name):
    documents = read_documents(data_dir / "exports" / name)
    records, abstracts = EXPORTS[name]
    assert (len(documents), sum("\n\n" in document.text for document in documents)) == (records, abstracts)
    assert documents.summary.without_abstract == records - abstracts
    for document in documents:
        assert (
            " ".join(document.text.split()).startswith(document.meta["title"]) and 1950 < document.meta["year"] < 2026
        )
        assert not re.search(r"©|Elsevier|[Cc]opyright|rights reserved|\([cC]\) \d{4}|\\", document.text)


def test_real_exports_of_one_search_agree(data_dir):
    def papers(*names):
        return {
            (d.meta["doi"], d.meta["year"], d.text) for d in read_documents(*(data_dir / "exports" / n for n in names))
        }

    assert papers("embase.csv") == papers("embase.ris") == papers("zotero.csv") == papers("zotero.ris")
    assert papers("scopus.csv") == papers("scopus.ris")
    assert papers("embase.csv", "embase.ris", "zotero.csv", "mendeley.ris") == papers("embase.csv")


def test_no_arxiv_abstract_is_changed(data_dir):
    path = data_dir / "arxiv" / "abstracts.jsonl"
    rows = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    assert [(d.id, d.text) for d in read_documents(path)] == [
        (r["id"], f"{r['title']}\n\n{r['abstract']}") for r in rows
    ]


def test_plain_text_is_stored_exactly(tmp_path, cases_dir):
    text = "  We use a neural\r\nnet-\nwork. <i>x</i> &amp; © 2024 IEEE.\n\nReferences\n"
    assert read_documents(write(tmp_path, "a.txt", text)) == [Document("a.txt", text)]
    rows = [json.loads(line) for line in (cases_dir / "documents.jsonl").read_text("utf-8").splitlines()]
    assert read_documents(cases_dir / "documents.jsonl") == [Document(row["id"], row["text"]) for row in rows]


def test_markdown_gives_its_prose(tmp_path):
    source = (
        "---\ntitle: Notes\ndate: 2024-01-31\n---\n## Aim\n\nA **neural\nnetwork** for [parsing](https://example.org/x).\n\n"
        "```python\nimport torch\n```\n\n| Model |\n|---|\n| `LSTM` |\n\n<!-- hidden -->\n\n"
        "## References\n\n1. A. Author and B. Author. Other things. 2019.\n2. C. Author. More things. 2020.\n"
    )
    (document,) = read_documents(write(tmp_path, "a.md", source))
    assert document.text == "Notes\n\nAim\n\nA neural network for parsing.\n\nModel\n\nLSTM"
    assert document.meta == {"title": "Notes", "year": 2024}


def test_bibtex_keeps_entries_with_repeated_keys_and_fields(tmp_path):
    bib = '@article{k, title={One}, abstract={Costs $5 and $x^{2}$.}}\n@article{k, title="Two", note={a}, note={b}}\n@misc{j, note={x}}'
    documents = read_documents(write(tmp_path, "a.bib", bib))
    assert [(d.id, d.text) for d in documents] == [("k", "One\n\nCosts $5 and $x^{2}$."), ("k~2", "Two")]
    assert str(documents.summary) == "2 documents (1 without an abstract, 1 empty record left out)"


def test_placeholders_are_no_abstract(tmp_path):
    documents = read_documents(write(tmp_path, "a.csv", "title,abstract\nOne,[No abstract available]\nTwo,N/A\n"))
    assert [d.text for d in documents] == ["One", "Two"] and documents.summary.without_abstract == 2


BAD_FILES = [
    ("a.txt", "", "a.txt: the file is empty"),
    ("a.txt", " \n", "a.txt: the file has no text"),
    ("a.txt", b"ok\ncaf\xe9", "a.txt, line 2: not UTF-8"),
    ("a.txt", "text".encode("utf-16-le"), "a.txt, line 1: not UTF-8"),
    ("a.docx", b"PK\x03\x04", "a.docx: unknown format"),
    ("a.jsonl", '{"text": "a"}\n\n{"text": ', "a.jsonl, line 3: not valid JSON"),
    ("a.jsonl", '{"text": "a"}\n{"txt": "b"}', "a.jsonl, line 2: needs a text field"),
    ("a.jsonl", '{"id": "a", "text": 5}', "a.jsonl, line 1: text must be a string"),
    ("a.jsonl", '{"id": "a", "text": null}', "a.jsonl, line 1: needs a text field"),
    ("a.jsonl", '{"text": "a"}\n[1]', "a.jsonl, line 2: expected a JSON object"),
    ("a.jsonl", '[1]\n{"text": "a"}', "a.jsonl, line 1: expected a JSON object"),
    ("a.jsonl", jsonl({"id": 1, "text": "a"}, {"id": "1", "text": "b"}), "a.jsonl, line 2: the id '1' is taken"),
    ("a.jsonl", "\n\n", "a.jsonl: no record"),
    ("a.json", '[\n{"text": "a"},\n]', "a.json, line 3: not valid JSON"),
    ("a.json", "[" * 100_000, "a.json: nested too deeply"),
    ("a.json", '[{"text": "a"}, 3]', "a.json, record 2: expected a text"),
    ("a.csv", "author,year\nx,1", "a.csv, line 1: no header with a column called text or abstract or title"),
    ("a.csv", "title,abstract\n", "a.csv: no rows under the header"),
    ("a.csv", 'title,abstract\na,"b\nc"\nd,e, f\n', "a.csv, line 4: 3 cells under 2 column names"),
    ("a.csv", 'title,abstract\na,b\nc,"cut sho', "a.csv, line 3: a quotation mark is not closed"),
    ("a.csv", "title,abstract,Abstract\na,b,c", "a.csv, line 1: two columns are called abstract"),
    ("a.xlsx", CSV, "a.xlsx: not a readable spreadsheet"),
    ("a.bib", BIB + "\n\n@article{b, title = {Cut sho", "a.bib, line 6: not a valid BibTeX entry"),
    ("a.bib", "Just words.", "a.bib: no record"),
    ("a.ris", RIS + "TY  - JOUR\nTI  - Cut sho", "a.ris, line 7: this record has no ER line"),
    ("a.ris", RIS.replace("ER  - \n", "") + RIS, "a.ris, line 1: this record has no ER line"),
    ("a.ris", RIS + "TI  - Lost\nER  - \n", "a.ris, line 8: the record that ends here has no TY line"),
    ("a.txt", WOS[:-12], "a.txt, line 3: this record has no ER line"),
    ("a.xml", XML[:-30], "a.xml, line 7: not valid XML"),
    ("a.xml", "<html/>", "a.xml: no PubmedArticle"),
    ("a.pdf", "<html>Please log in</html>", "a.pdf: not a readable PDF"),
]


@pytest.mark.parametrize(("name", "content", "message"), BAD_FILES, ids=[case[2] for case in BAD_FILES])
def test_bad_file_gets_one_line(tmp_path, name, content, message):
    with pytest.raises(InputError, match=re.escape(message)) as caught:
        read_documents(write(tmp_path, name, content))
    assert "\n" not in str(caught.value)


def test_limits(tmp_path, monkeypatch):
    with (tmp_path / "huge.jsonl").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 10**6)
    with pytest.raises(InputError, match="holds 1,001 MB, over the limit of 1,000 MB"):
        read_documents(tmp_path / "huge.jsonl")
    long = "word " * 100_000  # more than the csv module takes by default
    assert read_documents(write(tmp_path, "a.csv", f"text\n{long}\n"))[0].text == long
    monkeypatch.setattr(documents_module, "MAX_DOCUMENT_CHARACTERS", 1000)
    with pytest.raises(InputError, match="a.csv, line 2: 500,000 characters in one document"):
        read_documents(tmp_path / "a.csv")


def test_bad_file_in_a_folder_costs_only_itself(tmp_path):
    for name, content in {
        "b/x.txt": "Two.",
        "a/x.txt": "One.",
        "bad.jsonl": "{",
        ".hidden": "?",
        "~$lock.xlsx": "?",
    }.items():
        write(tmp_path, name, content)
    write(tmp_path, "kg/graph.json", '{"format_version": 1}')
    write(tmp_path, "kg/graph.html", "<html>")
    (tmp_path / "a" / "up").symlink_to(tmp_path)
    (tmp_path / "gone.txt").symlink_to(tmp_path / "nowhere")
    with pytest.warns(SkippedFileWarning) as warned:
        documents = read_documents(tmp_path)
    assert documents == [Document("a/x.txt", "One."), Document("b/x.txt", "Two.")]
    assert [str(warning.message) for warning in warned] == documents.summary.problems
    assert [re.search(r"\w+\.(jsonl|txt)", line)[0] for line in documents.summary.problems] == ["bad.jsonl", "gone.txt"]
    assert [d.id for d in read_documents(tmp_path / "a/x.txt", tmp_path / "b/x.txt")] == ["x.txt", "x.txt~2"]


def test_folder_with_nothing_readable_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no files to read"):
        read_documents(tmp_path)
    write(tmp_path, "a.docx", "?")
    with pytest.raises(InputError, match="a.docx: unknown format"):
        read_documents(tmp_path)


def test_python_values(tmp_path):
    assert read_documents(["One.", "We ship data as .csv"]) == [
        Document("0", "One."),
        Document("1", "We ship data as .csv"),
    ]
    path = write(tmp_path, "my papers.ris", RIS)
    assert (
        read_documents([str(path)])
        == read_documents([path])
        == read_documents(path)
        == read_documents(read_documents(path))
    )
    frame = pd.DataFrame([ROW, {"title": "Only a title"}], index=pd.Index([5, 6], name="id")).rename(columns=str.upper)
    assert read_documents(frame) == [
        Document("5", TEXT, META),
        Document("6", "Only a title", {"title": "Only a title"}),
    ]
    assert read_documents([{"id": "a", **ROW}]) == [Document("a", TEXT, META)]
    assert [d.text for d in read_documents(pd.Series(["One.", None, "Two."]))] == ["One.", "Two."]
    for source, message in [
        ("One.\nTwo.", "put texts in a list"),
        ("LSTMs are networks.", "put texts in a list"),
        (["missing.bib"], "missing.bib: No such file"),
        ([3], "item 0: expected a text"),
        (pd.DataFrame({"a": [1]}), "no column called"),
    ]:
        with pytest.raises(InputError, match=message):
            read_documents(source)


LONG = "We train a recurrent network on news text and compare it with three strong baselines in a long study"


@pytest.mark.parametrize(
    ("first", "second", "count"),
    [
        (ROW, {**ROW, "doi": f"https://doi.org/{DOI.upper()}", "abstract": "Wir nutzen LSTMs."}, 1),
        (ROW, {"title": TITLE.upper().replace("Ï", "I") + "."}, 1),
        (ROW, {**ROW, "doi": "10.5555/preprint"}, 1),
        ({"id": "a", **ROW}, {"id": "b", **ROW}, 1),
        ({"title": TITLE, "abstract": LONG}, {"title": TITLE, "abstract": f"Background: {LONG} too."}, 1),
        ({"abstract": LONG}, {"title": TITLE, "abstract": LONG}, 1),
        ({"text": LONG}, {"text": LONG}, 1),
        (ROW, {"title": "Another chapter of the book", "abstract": LONG, "doi": DOI}, 2),
        (ROW, {"title": TITLE, "doi": "10.5555/reply"}, 2),
        (ROW, {"title": TITLE, "year": 2010}, 2),
        ({"title": "Editorial", "abstract": LONG}, {"title": "Editorial", "abstract": ABSTRACT}, 2),
        ({"title": "Editorial", "abstract": LONG}, {"title": "Editorial"}, 2),
        ({"title": "One", "abstract": "Withdrawn."}, {"title": "Two", "abstract": "Withdrawn."}, 2),
        ({"id": "a", "text": LONG}, {"id": "b", "text": LONG}, 2),
    ],
)
def test_which_records_are_one_paper(first, second, count):
    assert len(read_documents([first, second])) == len(read_documents([second, first])) == count


def test_a_duplicate_fills_what_the_first_record_lacks():
    (document,) = read_documents(
        [{"id": "a", "title": TITLE, "year": 2024}, {"title": TITLE, "abstract": ABSTRACT, "doi": DOI}]
    )
    assert document == Document("a", TEXT, META)


def test_keep_rows_lines_up_with_the_input():
    rows = [{"id": "a", **ROW}, {"id": "b", **ROW}, {"text": "x"}, {"text": ""}, {"text": "x"}]
    assert [d.id for d in read_documents(rows, keep_rows=True)] == ["a", "b", "2", "3", "4"]


@given(
    st.lists(
        st.fixed_dictionaries(
            {"title": st.sampled_from(["A", TITLE])},
            optional={"abstract": st.sampled_from([ABSTRACT, LONG]), "doi": st.sampled_from([DOI, "10.5555/b"])},
        ),
        min_size=1,
        max_size=6,
    )
)
def test_ids_are_unique_and_no_abstract_is_lost_without_a_doi(rows):
    documents = read_documents(rows)
    assert len({d.id for d in documents}) == len(documents) == len(rows) - documents.summary.duplicates
    if not any("doi" in row for row in rows):
        assert all(any(row.get("abstract", "") in d.text for d in documents) for row in rows)


CELL = st.text(st.sampled_from('ab ,;|\t"\n\r=é'), max_size=12).map(lambda text: f"x{text}")


@given(
    st.lists(st.tuples(CELL, CELL), min_size=1, max_size=4),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
)
def test_any_table_that_csv_writes_reads_back(tmp_path_factory, rows, separator, quoting):
    saved = io.StringIO()
    csv.writer(saved, delimiter=separator, quoting=quoting).writerows([("Subject", "other"), *rows])
    path = write(tmp_path_factory.mktemp("table"), "a.csv", saved.getvalue())
    assert [(row["subject"], row["other"]) for _, row in read_table(path, ["subject"])] == rows


def test_the_sample_reads_without_torch():
    code = "import sys, hgnet_mgnn; assert len(hgnet_mgnn.read_documents()) == 20; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
