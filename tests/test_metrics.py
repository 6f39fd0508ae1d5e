"""Scores of entities and relations, and their breakdown."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hgnet_mgnn.data.benchmarks import load_dataset
from hgnet_mgnn.data.files import InputError
from hgnet_mgnn.data.schemas import load_schema
from hgnet_mgnn.lab.errors import list_errors, memorized, score_breakdown, untyped
from hgnet_mgnn.lab.metrics import score_extractions

SCIERC, TEXT = load_schema("scierc"), "a b c d e f"


def record(entities, relations, **more):
    fields = ("start", "end", "type", "concept")
    return {
        "id": "x",
        "text": TEXT,
        "entities": [dict(zip(fields, e, strict=False)) | {"text": TEXT[e[0] : e[1]]} for e in entities],
        "relations": [{"head": head, "tail": tail, "type": kind} for head, tail, kind in relations],
        **more,
    }


@st.composite
def records(draw):
    entity = st.tuples(st.sampled_from([0, 2, 4]), st.sampled_from([5, 9]), st.sampled_from(["Task", "Method"]))
    entities = draw(st.lists(entity, min_size=1, max_size=5))
    index = st.integers(0, len(entities) - 1)
    return record(
        entities, draw(st.lists(st.tuples(index, index, st.sampled_from(["COMPARE", "PART-OF"])), max_size=6))
    )


def test_reference_check_on_scierc(data_dir):
    test = load_dataset("scierc").splits["test"]
    scores = score_extractions(test, test, SCIERC)
    assert {score["f1"] for score in scores.values()} == {100}
    assert [scores[name]["gold"] for name in ("entities", "rel_plus", "rel_plus_twice")] == [1685, 974, 974 + 161]


@given(records(), records())
def test_rel_plus_agrees_with_unordered_sets(gold, predicted):
    def items(doc):
        ends = [(e["start"], e["end"], e["type"]) for e in doc["entities"]]
        pairs = [(r["type"], (ends[r["head"]], ends[r["tail"]])) for r in doc["relations"]]
        return {(kind, frozenset(pair) if kind == "COMPARE" else pair) for kind, pair in pairs}

    score = score_extractions([gold], [predicted], SCIERC)["rel_plus"]
    assert (score["gold"], score["predicted"]) == (len(items(gold)), len(items(predicted)))
    assert score["correct"] == len(items(gold) & items(predicted))


@given(records(), records())
def test_breakdown_and_errors_add_up_to_the_scores(gold, predicted):
    scores = score_extractions([gold], [predicted], SCIERC)
    for name, groups in score_breakdown([gold], [predicted], SCIERC).items():
        whole = scores["entities" if name.startswith("entity") else "rel_plus"]
        assert all(sum(g[count] for g in groups.values()) == whole[count] for count in ("gold", "predicted", "correct"))
    errors = list_errors([gold], [predicted], SCIERC)
    for side in ("gold", "predicted"):
        wrong = sum(scores[name][side] - scores[name]["correct"] for name in ("entities", "rel"))
        assert sum(bool(error[side]) for error in errors) == wrong


def test_errors_are_named():
    gold = record([(0, 1, "Task"), (2, 3, "Task"), (4, 7, "Task")], [(0, 1, "PART-OF")])
    predicted = record([(0, 1, "Method"), (2, 3, "Task"), (4, 5, "Task"), (10, 11, "Task")], [(1, 0, "PART-OF")])
    assert [(e["error"], e["gold"], e["predicted"]) for e in list_errors([gold], [predicted], SCIERC)] == [
        ("wrong entity type", "a (Task)", "a (Method)"),
        ("wrong boundary", "c d (Task)", "c (Task)"),
        ("spurious entity", "", "f (Task)"),
        ("wrong direction", "a [PART-OF] b", "b [PART-OF] a"),
    ]


def test_concept_pairs_count_once_unordered_and_across_sentences():
    schema = load_schema("biored")
    mentions = [(0, 1, "CellLine", "A"), (2, 3, "CellLine", "B"), (4, 5, "CellLine", "A"), (6, 7, "CellLine", "C")]
    links = [{"head": "A", "tail": tail, "type": "Bind"} for tail in "BC"]
    gold = record(mentions, [], concept_relations=links)
    found = [mention[:3] for mention in mentions] + [(8, 9, "CellLine")]
    predicted = record(found, [(1, 0, "Bind"), (2, 1, "Bind"), (0, 4, "Bind")])
    score = score_extractions([gold], [predicted], schema)["rel_plus"]
    assert (score["gold"], score["predicted"], score["correct"]) == (2, 2, 1)
    assert {e["gold"] or e["predicted"] for e in list_errors([gold], [predicted], schema)} >= {
        "a [Bind] d",
        "a [Bind] e",
    }
    predicted["entities"][1]["type"] = "OrganismTaxon"
    scores = score_extractions([gold], [predicted], schema)
    assert (scores["rel"]["correct"], scores["rel_plus"]["correct"]) == (1, 0)


def test_other_documents_are_refused():
    gold = record([], [])
    for predicted in ([], [gold | {"text": "other"}]):
        with pytest.raises(InputError):
            score_extractions([gold], predicted, SCIERC)


def test_the_lookup_takes_the_longest_name_and_untyped_drops_generic_mentions():
    train = record([(0, 1, "Task"), (0, 3, "Method"), (2, 5, "Task"), (8, 9, "Generic")], [])
    found = memorized([train], [record([], [])])
    assert [(e["text"], e["type"]) for e in found[0]["entities"]] == [("a b", "Method"), ("e", "Generic")]
    assert Counter(e["type"] for e in untyped(found, SCIERC)[0]["entities"]) == {"entity": 1}
