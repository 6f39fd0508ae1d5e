"""From extractions to a graph."""

import re

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hgnet_mgnn import Canonicalizer, InputError
from hgnet_mgnn.data.schemas import load_schema
from hgnet_mgnn.graph.assembly import assemble
from hgnet_mgnn.graph.generic import is_generic
from hgnet_mgnn.pipeline.merging import graph_from_extractions


@pytest.fixture(scope="module")
def merge():
    canonicalizer = Canonicalizer()
    return lambda papers, schema="scierc": graph_from_extractions(papers, schema, canonicalizer)


def paper(id, marked, *relations, **meta):
    """An extraction from text that marks each [entity] or [entity|Type], and (head, type, tail, score) tuples."""
    text, entities = "", []
    for index, piece in enumerate(re.split(r"[\[\]]", marked)):
        if index % 2:
            piece, _, type = piece.partition("|")
            entities.append(
                {"start": len(text), "end": len(text) + len(piece), "text": piece, "type": type or "Method"}
            )
        text += piece
    relations = [dict(zip(("head", "type", "tail", "score"), relation, strict=False)) for relation in relations]
    return {"id": id, "text": text, **meta, "entities": entities, "relations": relations}


def triples(graph):
    return {(row["head_label"], row["type"], row["tail_label"]) for row in map(graph.relation_row, graph.relations)}


def test_papers_join_into_one_graph(merge):
    meta = {"title": "T", "year": 2015, "doi": "10.0000/a"}
    graph = merge(
        [
            paper("a", "First. [LSTMs] are [recurrent neural\nnetworks].", (0, "HYPONYM-OF", 1, 0.7), **meta),
            paper("b", "An [LSTM] is a [Recurrent Neural Network]. We use [dropout].", (0, "HYPONYM-OF", 1, 0.9)),
            paper("c", "A [recurrent neural network] is an [LSTM].", (0, "HYPONYM-OF", 1, 0.99), year=float("nan")),
            paper("d", ""),
        ]
    )
    assert graph.summary() == "4 documents, 3 concepts, 2 relations, 1 hierarchy edge"
    assert graph.ancestors("LSTMs") == [graph.concept("recurrent neural networks")]  # two papers outvote one
    assert [row["sentence"] for row in graph.evidence("LSTM")][:2] == [
        "An LSTM is a Recurrent Neural Network.",
        "LSTMs are recurrent neural\nnetworks.",
    ]
    assert graph.documents[0] == {"id": "a", "text": "First. LSTMs are recurrent neural\nnetworks.", **meta}
    assert set(graph.documents[2]) == {"id", "text"}


@pytest.mark.parametrize("relation", ["HYPONYM-OF", "PART-OF", "COMPARE", "CONJUNCTION"])
def test_hierarchical_and_peer_edges_keep_concepts_apart(relation):
    canonicalizer, text = Canonicalizer(cut=1.0), "[colour constancy algorithms] and [colour constancy methods]"
    assert len(graph_from_extractions([paper("a", text)], "scierc", canonicalizer).concepts) == 1
    assert len(graph_from_extractions([paper("a", text, (0, relation, 1))], "scierc", canonicalizer).concepts) == 2


def test_generic_mentions_are_never_shared_whatever_their_type(merge):
    text = "[It] helps [parsing|Task], as do [our method], [existing approaches|Task] and the [gizmo|{}]."
    papers = [paper(id, text.format(type), (0, "USED-FOR", 1)) for id, type in enumerate(["Generic"] * 2 + ["Method"])]
    graph = merge([{**extraction, "id": str(extraction["id"])} for extraction in papers])
    assert [concept["label"] for concept in graph.concepts] == ["parsing"] and not graph.relations


def test_which_phrases_are_generic():
    generic = (
        "it|They|this approach|Our Model|the latter|methods|model's|state-of-the-art baselines|three datasets|3.5%"
    )
    names = "language model|ITS|US|NO|He|Standard Model|transfer learning|one-shot learning|p53|ImageNet dataset|数据库"
    assert [phrase for phrase in generic.split("|") if not is_generic(phrase)] == []
    assert [phrase for phrase in names.split("|") if is_generic(phrase)] == []


def test_a_stated_synonym_merges_small_concepts_but_not_large_ones(merge):
    papers = [paper(str(i), "[dropout] and [beam search]") for i in range(3)]
    papers.append(paper("wrong", "[dropout] or [beam search]", (0, "Synonym-Of", 1)))
    papers.append(paper("right", "[weight decay], or [ridge penalty]", (0, "Synonym-Of", 1)))
    graph = merge(papers, "scier")
    assert graph.concept("weight decay") == graph.concept("ridge penalty")
    assert triples(graph) == {("dropout", "Synonym-Of", "beam search")}


def test_a_schema_without_a_hierarchy_has_no_abstraction(merge):
    genes = "[TP53|GeneOrGeneProduct]", "[MDM2|GeneOrGeneProduct]"
    papers = [paper(id, " binds ".join(genes[::step]), (0, "Bind", 1)) for id, step in (("a", 1), ("b", -1))]
    graph = merge(papers, "biored")
    assert [concept["abstraction"] for concept in graph.concepts] == [None, None]
    [relation] = graph.relations  # symmetric, so one edge
    marks = [graph.documents_by_id[e["document"]]["text"][slice(*e["head"])] for e in relation["evidence"]]
    assert marks == ["TP53", "TP53"]


def test_extractions_that_cannot_be_merged(merge):
    assert merge([]).summary().startswith("0 documents, 0 concepts")
    with pytest.raises(InputError, match="two extractions have the id 'a'"):
        merge([paper("a", "x"), paper("a", "y")])
    with pytest.raises(InputError, match="relation Bind, which schema scierc does not"):
        merge([paper("a", "[x] [y]", (0, "Bind", 1))])


ends = st.integers(0, 6)
edges = st.lists(st.tuples(ends, st.sampled_from(["HYPONYM-OF", "PART-OF"]), ends, st.floats(0, 1)), max_size=25)


@given(edges, st.lists(st.floats(0, 1), min_size=7, max_size=7), st.lists(ends, min_size=7, max_size=7))
def test_any_merging_leaves_a_sound_hierarchy(edges, scores, naming):
    extraction = paper("a", "[x] " * 7, *edges, sentences=[[0, 14]])
    for entity, score in zip(extraction["entities"], scores, strict=True):
        entity.update(sentence=0, abstraction=score)
    graph = assemble([extraction], [naming], {key: str(key) for key in naming}, load_schema("scierc"))
    assert triples(graph) == {(str(naming[h]), t, str(naming[c])) for h, t, c, _ in edges if naming[h] != naming[c]}
    level = {concept["id"]: concept["abstraction"] for concept in graph.concepts}
    assert all(0 <= value <= 1 for value in level.values())
    assert all(level[edge["parent"]] > level[edge["child"]] for edge in graph.hierarchy)
    for kind in ("is-a", "part-of"):
        dag = nx.DiGraph([(edge["parent"], edge["child"]) for edge in graph.hierarchy if edge["kind"] == kind])
        assert set(nx.transitive_reduction(dag).edges) == set(dag.edges)
