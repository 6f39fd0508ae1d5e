"""PDFs, boilerplate and highlighted text."""

from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from reportlab.pdfgen.canvas import Canvas

from hgnet_mgnn import InputError, read_documents
from hgnet_mgnn.data.boilerplate import blank_boilerplate, copyright_notices, cut, reference_lists
from hgnet_mgnn.data.highlight import highlight

CLAIM = "We use LSTMs for parsing."
NOTICES = [
    "© 2019, © 2019 International Society of Management Science and Engineering Management.",
    "(C) 2010 Elsevier\nInc. All rights reserved.",
    "(c) 2013 Published by Elsevier Ltd.",
    "Crown Copyright (C) 2012 Published by Elsevier B.V. All rights reserved.",
    "Copyright 2023 First et al.",
    "Copyright © 2020. Published by Elsevier Masson SAS.",
    "© The Author(s), under exclusive licence to Springer-Verlag GmbH Germany, part of Springer Nature 2021.",
    "© 2023 The Authors. The Anatomical Record published by Wiley Periodicals LLC on behalf of the Association.",
    "© 2021 by the authors. Licensee MDPI, Basel, Switzerland.",
    "© Author(s) (or their employer(s)) 2020. No commercial re-use. See rights and permissions. Published by BMJ.",
    "© 2020 Copyright held by the owner/author(s). Publication rights licensed to ACM.",
    "© 2018 Association for Computational Linguistics",
    "This article is protected by copyright. All rights reserved.",
    "(PsycInfo Database Record (c) 2020 APA, all rights reserved).",
    "This is an open access article distributed under the terms of the Creative Commons Attribution License, which "
    "permits unrestricted use, provided the original author and source are credited.",
]


@pytest.mark.parametrize("notice", NOTICES)
@pytest.mark.parametrize("layout", ["{claim} {notice}", "{notice} {claim}", "{claim}\n{notice}\n\n{claim}"])
def test_notice_goes_and_the_abstract_stays(notice, layout):
    text = layout.format(claim=CLAIM, notice=notice)
    assert cut(text, copyright_notices(text)).split() == layout.format(claim=CLAIM, notice="").split()


@pytest.mark.parametrize(
    "text",
    [
        "Copyright law shapes data sets. Copyright infringement is detected by hashing.",
        "We study (a) speed and (b) size. (c) The third aim is accuracy.",
        "We use (a) 10, (b) 100 and (c) 2000 samples.",
        "Samples were (a) small. (c) 2000 samples gave the best accuracy.",
        "MATLAB© code is available. Vitamin (C) 2000 mg was given.",
        "References\n\nPointers and references differ in C++.\nWe compare both of them.",
        "1. Introduction\nSince 2019, models have grown.\n2. Methods\nWe train in 2020.",
    ],
)
def test_what_only_resembles_boilerplate_stays(text):
    assert blank_boilerplate(text) == text


REFERENCES = {
    "numbered": [
        "[1] A. First and B. Second, “Quantum annealing of cheese,” in Proc. of",
        "Dairy, 2019, pp. 1-9.",
        "[2] C. Third, Protein folding. Some Press, 2020.",
    ],
    "author-year": [
        "Ann First and Bo Second. 2019. Quantum annealing of",
        "cheese. In Proceedings of Dairy, pages 1–9.",
        "Cy Third. 2020. Protein folding. arXiv preprint.",
    ],
    "apa": [
        "First, A., & Second, B. (2019). Quantum annealing of",
        "cheese. Dairy, 3(1), 1-9.",
        "Third, C. (2020). Protein folding.",
    ],
    "vancouver": [
        "1. First A, Second B. Quantum annealing of cheese.",
        "Dairy. 2019;3:1-9.",
        "2. Third C. Protein folding. Dairy. 2020;4:2-8.",
    ],
    "bare": ["[1] Quantum annealing of cheese", "[2] Protein folding", "[3] Milk"],
}
APPENDIX = ["As First et al. (2019) do, we train the recurrent network with dropout and", "stop early (Third, 2020)."]


@pytest.mark.parametrize("style", REFERENCES)
@pytest.mark.parametrize("heading", ["References", "7. REFERENCES", "Literature Cited"])
@pytest.mark.parametrize(
    "after", [[], ["A Training details", *APPENDIX], ["Appendix B: More", *APPENDIX], ["Methods", *APPENDIX]]
)
def test_reference_list_goes_and_an_appendix_stays(style, heading, after):
    text = "\n".join([CLAIM, heading, *REFERENCES[style], *after])
    assert cut(text, reference_lists(text)).split() == " ".join([CLAIM, *after]).split()


def test_reference_list_without_a_heading():
    text = "\n".join([CLAIM, *REFERENCES["numbered"]])
    assert cut(text, reference_lists(text)).strip() == CLAIM


@given(
    st.lists(st.sampled_from([CLAIM, "References", "\n", " ", "©", *NOTICES, *REFERENCES["apa"]]), max_size=12).map(
        "\n".join
    )
)
def test_blanking_keeps_every_offset(text):
    blanked = blank_boilerplate(text)
    assert all(new in (old, "\n") for old, new in zip(text, blanked, strict=True))


def make_pdf(path, pages, scan=False, **options):
    """A line that starts with # is set large."""
    canvas = Canvas(str(path), **options)
    for lines in pages:
        if scan:
            canvas.drawInlineImage(Image.new("L", (8, 8), 200), 0, 0, 595, 842)
        for number, line in enumerate(lines):
            canvas.setFont("Helvetica", 18 if line.startswith("#") else 10)
            canvas.drawString(50, 800 - 20 * number, line.removeprefix("#"))
        canvas.showPage()
    canvas.save()
    return path


HEADER = "Journal of Examples 12 (2024) 1-3"
PAPER = [
    [
        HEADER,
        "#Gated Units for Parsing",
        "First Author, Second Author",
        "Department of Examples, first@example.org",
        "Abstract",
        "Our self-supervised parser is built on top of a rather small convolu-",
        "tional neural network, and it is trained for several days in a self-",
        "supervised way on a large corpus of news text, where it learns the",
        "1",
    ],
    [
        HEADER,
        "structure of sentences.",
        "© 2024 Elsevier B.V. All rights reserved.",
        "2 Results",
        "The parser is accurate.",
        "2",
    ],
    [HEADER, "References", *REFERENCES["numbered"], "A Training details", *APPENDIX, "3"],
]


def test_pdf_gives_its_prose(tmp_path):
    (document,) = read_documents(make_pdf(tmp_path / "a.pdf", PAPER))
    assert document.text.split("\n\n") == [
        "Gated Units for Parsing",
        "Abstract",
        "Our self-supervised parser is built on top of a rather small convolutional neural network, and it is trained for "
        "several days in a self-supervised way on a large corpus of news text, where it learns the structure of sentences.",
        "2 Results",
        "The parser is accurate.",
        "A Training details",
        " ".join(APPENDIX),
    ]
    assert document.meta == {"title": "Gated Units for Parsing"}


def test_pdf_and_its_export_count_once(tmp_path):
    pdf = make_pdf(tmp_path / "a.pdf", [[*PAPER[0][:-1], "doi:10.5555/gated."], *PAPER[1:]])
    export = {"title": "Gated units for parsing", "abstract": "We parse.", "year": 2024, "doi": "10.5555/gated"}
    (document,) = read_documents(
        [export], pdf, make_pdf(tmp_path / "copy.pdf", [[*PAPER[0][:-1], "doi:10.5555/gated."], *PAPER[1:]])
    )
    assert "The parser is accurate." in document.text and document.meta["year"] == 2024


def test_pdf_pages_that_repeat_their_prose_keep_it(tmp_path):
    pages = [[f"Section {n}", "We use a convolutional neural", "network for image classification."] for n in range(4)]
    (document,) = read_documents(make_pdf(tmp_path / "a.pdf", pages))
    assert document.text.count("We use a convolutional neural network for image classification.") == 4


@pytest.mark.parametrize(
    ("pages", "options", "message"),
    [
        ([[], []], {}, "no text layer, so it is probably scanned"),
        ([["Downloaded from the archive", str(n)] for n in range(3)], {"scan": True}, "probably scanned"),
        ([[CLAIM], *[[]] * 8], {}, "probably scanned"),
        ([[CLAIM]], {"encrypt": "secret"}, "needs a password"),
    ],
)
def test_unreadable_pdf_says_why(tmp_path, pages, options, message):
    with pytest.raises(InputError, match=message):
        read_documents(make_pdf(tmp_path / "a.pdf", pages, **options))


@given(st.text(st.sampled_from("ab <>&\"'/\n🧬"), min_size=1, max_size=20), st.data())
def test_highlight_shows_the_text_whole_with_any_overlap(text, data):
    spans = data.draw(
        st.lists(
            st.tuples(st.integers(0, len(text) - 1), st.integers(1, len(text))).filter(lambda s: s[0] < s[1]),
            max_size=5,
        )
    )
    entities = [{"start": a, "end": b, "text": text[a:b], "type": f"<T{a}>", "score": 0.5} for a, b in spans]
    relations = [{"head": 0, "tail": len(entities) - 1, "type": "<script>"}] if entities else []
    page = ElementTree.fromstring(highlight({"text": text, "entities": entities, "relations": relations}))
    paragraph, shown, marked = page.find("p"), "", set()
    shown += paragraph.text or ""
    for mark in paragraph:
        marked |= set(range(len(shown), len(shown) + len(mark.text)))
        shown += mark.text + (mark.tail or "")
    assert shown == text and marked == {i for a, b in spans for i in range(a, b)}
    assert sorted(label.text for label in page.iter("small")) == sorted(entity["type"] for entity in entities)
    assert {node.tag for node in page.iter()} <= {"div", "p", "mark", "small", "table", "tr", "td"}
