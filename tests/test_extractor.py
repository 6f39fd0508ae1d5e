import json

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from hgnet_mgnn import Document, Extractor, InputError
from hgnet_mgnn.data.benchmarks import load_dataset
from hgnet_mgnn.data.files import ASSETS, read_jsonl, write_jsonl
from hgnet_mgnn.lab.cli import main
from hgnet_mgnn.lab.metrics import score_extractions
from hgnet_mgnn.pipeline.windows import WINDOW_TOKENS, Windows, ranges

PLAIN = "We use a convolutional neural network for image classification."


def triples(result):
    names = [entity["text"] for entity in result["entities"]]
    return {(names[r["head"]], r["type"], names[r["tail"]]) for r in result["relations"]}


@pytest.fixture(scope="module")
def exact():
    return Extractor.from_pretrained(schema="scierc", device="cpu", dtype=torch.float32)


@pytest.fixture(scope="module")
def abstracts():
    return [row["abstract"] for _, row in read_jsonl(ASSETS / "sample.jsonl")]


def test_scierc_test_from_plain_text(data_dir, tmp_path):
    data = load_dataset("scierc")
    write_jsonl(tmp_path / "in.jsonl", [{"id": d["id"], "text": d["text"]} for d in data.splits["test"]])
    assert main(["extract", str(tmp_path / "in.jsonl"), "-o", str(tmp_path / "out.jsonl")]) == 0
    scores = score_extractions(data.splits["test"], [row for _, row in read_jsonl(tmp_path / "out.jsonl")], data.schema)
    assert scores["entities"]["f1"] >= 64 and scores["rel_plus"]["f1"] >= 32


@pytest.mark.parametrize(("model", "limit"), [("default", 25_000_000), ("accurate", 15_000_000)])
def test_the_shipped_models_are_small(model, limit):
    assert sum(path.stat().st_size for path in (ASSETS / "models" / model).iterdir()) <= limit


def test_nothing_to_read(extractor):
    assert extractor.extract([]) == []
    for texts in ([""], [" \n", "\x00"], ["."]):
        assert [(r["text"], r["entities"], r["relations"]) for r in extractor.extract(texts)] == [
            (t, [], []) for t in texts
        ]


def test_what_is_not_text_is_refused(extractor):
    with pytest.raises(InputError, match="item 1 is NoneType"):
        extractor.extract(["a", None])


def test_a_document_keeps_its_id_and_facts(extractor):
    (result,) = extractor.extract([Document("p", PLAIN, {"year": 2020})])
    assert (result["id"], result["year"]) == ("p", 2020)
    assert triples(result) == {("convolutional neural network", "USED-FOR", "image classification")}


def test_results_do_not_depend_on_the_batch(exact, abstracts):
    for text, together in zip(abstracts[:6], exact.extract(abstracts), strict=False):
        (alone,) = exact.extract([text])
        for part in ("entities", "relations"):
            assert alone[part] == [pytest.approx(item, abs=2e-4) for item in together[part]]


@pytest.mark.parametrize("before", range(70, 330, 37))
def test_an_entity_is_found_once_anywhere_in_an_endless_sentence(extractor, before):
    text = "so " * before + ", we use a convolutional neural network for image classification , " + "so " * 200
    (result,) = extractor.extract([text])
    assert [entity["text"] for entity in result["entities"]].count("image classification") == 1
    assert len(result["relations"]) == len({frozenset((r["head"], r["tail"])) for r in result["relations"]})


@pytest.mark.parametrize("context", [0, 40, 256])
@given(
    st.lists(
        st.lists(st.sampled_from(["a", "LSTM", ". The", "\n\n", "zqxj" * 15, "数" * 70]), max_size=150).map(" ".join),
        max_size=3,
    )
)
def test_windows_own_each_word_once(extractor, context, texts):
    windows = Windows(texts, extractor.tokenizer, context)
    assert ranges(windows.own_first, windows.own_stop - windows.own_first).tolist() == list(range(len(windows.start)))
    assert np.all((windows.first <= windows.own_first) & (windows.own_stop <= windows.stop))
    assert np.all(windows.lengths <= context + WINDOW_TOKENS + 2)
    assert np.all(windows.document[windows.first] == windows.document[windows.stop - 1])
    assert [window for passage in windows.passages() for window in passage] == list(range(len(windows)))
    assert all(len(set(windows.document[windows.first[passage]])) == 1 for passage in windows.passages())


@settings(max_examples=20)
@given(st.lists(st.text(max_size=40), min_size=1, max_size=3))
def test_offsets_point_into_any_text(extractor, noise):
    for result in extractor.extract([f"{text}\n\n{PLAIN}" for text in noise]):
        assert all(result["text"][e["start"] : e["end"]] == e["text"] for e in result["entities"])
        assert ("convolutional neural network", "USED-FOR", "image classification") in triples(result)


def test_a_passage_with_too_many_entities_is_refused(extractor, monkeypatch):
    (result,) = extractor.extract(["We compare " + ", ".join(["LSTM", "CNN", "BERT", "GRU"] * 200) + "."])
    assert len(result["entities"]) > 256  # a long list is no reason: it falls into many windows
    monkeypatch.setattr("hgnet_mgnn.pipeline.candidates.ENTITY_FLOOR", -1)
    monkeypatch.setattr("hgnet_mgnn.hgnet.model.drop_weak_overlaps", lambda spans, _: spans)
    with pytest.raises(InputError, match="document b, character 5: more than 256 entities"):
        extractor.extract([Document("a", "Yes."), Document("b", "No.\n\n" + "and so on " * 20)])


def test_no_tensor_is_made_on_the_default_device(exact, abstracts):
    expected = exact.extract(abstracts[:2])
    with torch.device("meta"):
        assert exact.extract(abstracts[:2]) == expected


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_gpu_agrees_with_cpu(exact, abstracts):
    assert Extractor.from_pretrained().device.type == "cuda"
    found = Extractor.from_pretrained(device="cuda", dtype=torch.float32).extract(abstracts)
    assert score_extractions(exact.extract(abstracts), found, exact.schema)["rel_plus"]["f1"] > 99


def test_a_saved_model_loads_the_same(extractor, tmp_path):
    extractor.save(tmp_path)
    loaded = Extractor.from_pretrained(tmp_path)
    assert loaded.extract([PLAIN]) == extractor.extract([PLAIN]) and loaded.fingerprint == extractor.fingerprint
    loaded.threshold = 1.0
    assert loaded.fingerprint != extractor.fingerprint and not loaded.extract([PLAIN])[0]["relations"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2, "new": 1}, "format version 2"),
        ({"weights_digest": "0"}, "not the weights"),
        ({"encoder_digest": "0"}, "other weights"),
        ({"heads": []}, "heads"),
        ({"architecture": {"max_width": 9}}, "do not fit"),
    ],
)
def test_a_model_that_cannot_be_right_is_refused(extractor, tmp_path, change, message):
    extractor.save(tmp_path)
    path = tmp_path / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=message):
        Extractor.from_pretrained(tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "nowhere"}, "no model nowhere"),
        ({"threshold": 50}, "from 0 up to 1, not 50"),
        ({"threshold": float("nan")}, "not nan"),
        ({"schema": "x"}, "no schema x"),
    ],
)
def test_an_unknown_model_or_schema_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        Extractor.from_pretrained(**options)
