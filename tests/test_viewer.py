"""graph.html in Chromium, used as a reader would use it."""

import itertools
import random
import shutil

import pytest

from hgnet_mgnn import KnowledgeGraph, load_graph

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        pytest.skip("needs chromium on PATH")
    with playwright.sync_playwright() as driver:
        # Playwright itself turns off first-run pages, background networking, component updates and sync.
        yield driver.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def show(browser, tmp_path):
    """Opens a graph's page, and fails the test if the page reports an error or asks for any other file."""
    page, faults = browser.new_page(viewport={"width": 1400, "height": 850}, offline=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(tmp_path.as_uri()) or faults.append(request.url))

    def show(graph, notebook=False):
        if notebook:
            (tmp_path / "graph.html").write_text('<meta charset="utf-8">' + graph._repr_html_(), encoding="utf-8")
        else:
            graph.save(tmp_path)
        page.goto((tmp_path / "graph.html").as_uri())
        return page.frame_locator("iframe") if notebook else page

    yield show
    page.close()
    assert faults == []


@pytest.fixture
def graph(cases_dir):
    return load_graph(cases_dir / "graph-format-1.json")


@pytest.fixture(scope="module")
def crowded():
    """Thousands of concepts around a few hubs, with no schema and no abstraction."""
    rng, span = random.Random(0), {"start": 0, "end": 4, "text": "Text"}
    concepts = [
        {
            "id": i,
            "label": f"concept {i}" + " with a longer name" * (i % 4),
            "type": "AB"[i % 2],
            "abstraction": None,
            "aliases": [f"alias-{i}"],
            "mentions": [{"document": str(d), **span} for d in range(1 + 500 // (i + 1))],
        }
        for i in range(5000)
    ]
    pairs = sorted({(int(5000 ** rng.random()) - 1, int(5000 ** rng.random()) - 1) for _ in range(9000)})
    evidence = [{"document": "0", "start": 0, "end": 5}]
    relations = [{"head": a, "type": "r", "tail": b, "score": 0.9, "evidence": evidence} for a, b in pairs]
    return KnowledgeGraph([{"id": str(d), "text": "Text."} for d in range(501)], concepts, relations, [])


def look_up(page, name):
    page.locator("#search").fill(name)
    page.locator("#search").press("Enter")


def node(page, label):
    return page.locator(".node", has_text=label)


def assert_readable(page):
    boxes = page.eval_on_selector_all(".node rect", "all => all.map(node => node.getBoundingClientRect().toJSON())")
    stage = page.locator("#canvas").bounding_box()
    for box in boxes:
        assert stage["x"] <= box["left"] and box["right"] <= stage["x"] + stage["width"]
        assert stage["y"] <= box["top"] and box["bottom"] <= stage["y"] + stage["height"]
    for a, b in itertools.combinations(boxes, 2):
        assert a["right"] <= b["left"] or b["right"] <= a["left"] or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]
    return len(boxes)


def test_from_an_alias_to_a_sentence_and_its_paper(show, graph):
    page = show(graph)
    assert assert_readable(page) == len(graph.concepts)
    page.locator("#search").fill("lda")
    expect(page.locator("#results .row")).to_have_count(2)
    look_up(page, "lstms")
    expect(page.locator("#details h1")).to_have_text("long short-term memory")
    heights = [node(page, name).bounding_box()["y"] for name in ("recurrent neural", "long short-term", "forget gate")]
    assert heights == sorted(heights) and assert_readable(page) == 6

    page.locator(".edge", has_text="speech recognition").locator("text").click()
    expect(page.locator("blockquote mark")).to_have_text(
        ["Long short-term memory (LSTM) networks", "speech recognition"]
    )
    expect(page.locator("cite")).to_have_text("On speech · 2015 · 10.0000/example<1>#2")
    expect(page.locator("cite a")).to_have_attribute("href", "https://doi.org/10.0000/example%3C1%3E%232")
    page.locator("cite .link").click()
    page.locator(".paper mark", has_text="forget gate").click()
    page.reload()
    expect(page.locator("#details h1")).to_have_text("forget gate")
    page.go_back()
    expect(page.locator("#details h1")).to_have_text("On speech")


def test_the_hierarchy_browser(show, graph):
    page = show(graph)
    page.get_by_role("tab", name="Hierarchy").click()
    while (closed := page.locator('.twist[aria-expanded="false"]')).count():
        closed.first.click()
    page.locator(".children .children .children .row", has_text="forget gate (part)").click()
    expect(page.locator("#details .chips")).to_have_text("long short-term memory")


def test_filters_by_score_and_by_type(show, graph):
    page = show(graph)
    look_up(page, "LSTM")
    page.locator("#score").fill("0.6")
    expect(node(page, "discriminant")).to_have_count(0)
    page.locator("#types .chip", has_text="task").click()
    expect(node(page, "speech recognition")).to_have_count(0)
    page.locator("#verbs summary").click()
    page.get_by_label("part of", exact=True).uncheck()
    expect(page.locator(".node")).to_have_count(3)
    page.locator("#home").click()
    expect(page.locator(".node")).to_have_count(sum(concept["type"] != "Task" for concept in graph.concepts))


def test_markup_stays_text_and_offsets_count_code_points(show, graph):
    page, markup = show(graph), '</script><img src=x onerror="document.title=1">'
    look_up(page, "onerror")
    expect(page.locator("#details h1")).to_have_text(markup)
    page.locator(".edge", has_text="convolutional").locator("text").click()
    expect(page.locator("blockquote mark")).to_have_text([markup, "convolutional neural network"])
    assert page.locator("cite a").get_attribute("href").startswith("https://doi.org/")
    page.locator("cite .link").click()
    expect(page.locator("#details h1")).to_have_text("=SUM(A1:A2)")
    assert page.title() == "Knowledge graph" and page.locator("img").count() == 0


def test_a_crowded_graph_stays_readable_on_any_screen(show, crowded):
    page = show(crowded)
    assert 30 <= assert_readable(page) <= 70
    assert 20 <= page.locator(".edge:visible").count() <= 1.5 * page.locator(".node").count()
    assert page.locator("*").count() < 3000
    for width, height in ((1400, 850), (900, 600), (390, 800)):
        page.set_viewport_size({"width": width, "height": height})
        page.reload()
        assert assert_readable(page) >= 6
        look_up(page, "alias 0")
        expect(page.locator("#details h1")).to_have_text("concept 0")
        assert assert_readable(page) >= 10
        page.locator(".edge text").first.click()
        expect(page.locator("blockquote mark").first).to_have_text("Text")
        page.locator("#home").click()


def test_an_empty_graph_says_so(show):
    page = show(KnowledgeGraph([{"id": "a", "text": ""}], [], [], []))
    look_up(page, "anything")
    page.get_by_role("tab", name="Hierarchy").click()
    expect(page.locator("#caption")).to_have_text("No concepts were found in these papers.")


def test_in_a_notebook(show, graph, crowded):
    frame = show(graph, notebook=True)
    look_up(frame, "GRUs")
    expect(frame.locator("#details h1")).to_have_text("GRUs")
    frame = show(crowded, notebook=True)
    expect(frame.locator("#details")).to_contain_text("An excerpt")
    look_up(frame, "alias-0")
    expect(frame.locator(".figures")).to_contain_text("501papers")
    assert len(crowded._repr_html_()) < 200_000
