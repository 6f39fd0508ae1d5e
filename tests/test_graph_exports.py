"""Each export, read back by a library that had no part in writing it."""

import json
import re
import unicodedata

import networkx as nx
import pandas as pd
import pytest
import rdflib
from hypothesis import example, given
from hypothesis import strategies as st
from rdflib.namespace import DCTERMS, RDF, SKOS

from hgnet_mgnn import InputError, KnowledgeGraph, load_graph
from hgnet_mgnn.graph.exports import FORMATS, export_graph

ISOTHES = rdflib.Namespace("http://purl.org/iso25964/skos-thes#")
TERMS = rdflib.Namespace("urn:hgnet-mgnn:terms:")


@pytest.fixture
def graph(cases_dir):
    return load_graph(cases_dir / "graph-format-1.json")


def read_tables(folder):
    return {path.stem: pd.read_csv(path, dtype=str, keep_default_na=False) for path in folder.iterdir()}


def cells(folder):
    return [cell for table in read_tables(folder).values() for cell in table.to_numpy().ravel()]


def test_graphml(graph, tmp_path):
    export_graph(graph, "GraphML", tmp_path / "g")
    network = nx.read_graphml(tmp_path / "g")
    for concept in graph.concepts:
        node = network.nodes[concept["id"]]
        assert all(node[name] == concept[name] for name in ("label", "type", "abstraction"))
        assert json.loads(node["aliases"]) == concept["aliases"]
    edges = sorted((head, tail, e["type"], e["score"]) for head, tail, e in network.edges(data=True))
    assert edges == sorted((r["head"], r["tail"], r["type"], r["score"]) for r in graph.relations)
    edge = network.edges[graph.concept("forget gate")["id"], "c0"]
    assert edge["hierarchy"] == "part-of"
    assert json.loads(edge["evidence"]) == [{"document": "speech", "sentence": "The forget gate is part of the LSTM."}]


def test_turtle_is_skos_with_the_kinds_apart(graph, tmp_path):
    export_graph(graph, "turtle", tmp_path / "g")
    store = rdflib.Graph().parse(tmp_path / "g", format="turtle")
    label = {node: str(store.value(node, SKOS.prefLabel)) for node in store.subjects(RDF.type, SKOS.Concept)}
    assert sorted(label.values()) == sorted(concept["label"] for concept in graph.concepts)
    hierarchy = graph.to_dataframes()["hierarchy"]
    terms = {ISOTHES.broaderGeneric: ["is-a"], ISOTHES.broaderPartitive: ["part-of"], SKOS.broader: ["is-a", "part-of"]}
    for term, kinds in terms.items():
        expected = hierarchy[hierarchy["kind"].isin(kinds)][["child_label", "parent_label"]].itertuples(index=False)
        assert {(label[child], label[parent]) for child, parent in store.subject_objects(term)} == set(expected)
    query = """SELECT ?sentence ?title ?year WHERE {
        ?lstm skos:altLabel "LSTM" ; rel:USED-FOR ?task .
        [] rdf:subject ?lstm ; rdf:object ?task ; hg:evidence [ hg:sentence ?sentence ; dcterms:source ?paper ] .
        ?paper dcterms:title ?title ; dcterms:issued ?year }"""
    [row] = graph.evidence("LSTM", type="USED-FOR")
    assert [list(map(str, found)) for found in store.query(query)] == [[row["sentence"], "On speech", "2015"]]
    assert len(list(store.subjects(TERMS.score))) == len(graph.relations)


def test_csv(graph, tmp_path):
    export_graph(graph, "csv", tmp_path)
    tables, frames = read_tables(tmp_path), graph.to_dataframes()
    assert {name: table.shape for name, table in tables.items()} == {name: f.shape for name, f in frames.items()}
    assert list(map(json.loads, tables["concepts"]["aliases"])) == [concept["aliases"] for concept in graph.concepts]
    assert tables["documents"].iloc[-1][["id", "title"]].tolist() == ["'=1+1", "'=SUM(A1:A2)"]
    texts = dict(zip(tables["documents"]["id"], tables["documents"]["text"], strict=True))
    for mention in tables["mentions"].query('document != "\'=1+1"').itertuples():
        assert texts[mention.document][int(mention.start) : int(mention.end)] == mention.text


def test_neo4j_edges_join_nodes_that_exist(graph, tmp_path):
    export_graph(graph, "neo4j", tmp_path)
    tables = read_tables(tmp_path)
    ids = {"Concept": tables["concepts"]["id:ID(Concept)"], "Document": tables["documents"]["id:ID(Document)"]}
    for name in ("relations", "hierarchy", "mentions"):
        assert tables[name][":TYPE"].str.fullmatch("[A-Z_]+").all()
        for column in tables[name].columns[:2]:
            assert tables[name][column].isin(ids[re.fullmatch(r":(?:START|END)_ID\((\w+)\)", column)[1]]).all()
    assert (len(tables["relations"]), len(tables["hierarchy"])) == (len(graph.relations), len(graph.hierarchy))
    lists = [
        unicodedata.normalize("NFC", x) for cell in tables["concepts"]["aliases:string[]"] for x in cell.split(";")
    ]
    assert '$x; "y"$' in lists
    assert not any("\n" in cell or "\r" in cell for cell in cells(tmp_path))


@given(
    st.text(st.sampled_from("=+-@'\"\\<>&;,.%#~/ \t\r\n\x00\x0b\x7f\x85\u2028\ud800\uffffa1é𝛼"), min_size=1, max_size=6)
)
@example('a" . <x> <y> "z')
def test_any_text_stays_text(tmp_path_factory, text):
    span = {"document": text, "start": 0, "end": len(text)}
    concept = {
        "label": text,
        "type": text,
        "abstraction": 1e-7,
        "aliases": [text],
        "mentions": [{**span, "text": text}],
    }
    relation = {"head": "a", "type": text, "tail": "b", "score": 1e-7, "evidence": [span]}
    document = {"id": text, "text": text, "title": text, "year": text, "doi": text}
    graph = KnowledgeGraph([document], [{**concept, "id": "a"}, {**concept, "id": "b"}], [relation], [])
    folder = tmp_path_factory.mktemp("exports")
    for format in FORMATS:
        export_graph(graph, format, folder / format)
    assert nx.read_graphml(folder / "graphml").nodes["a"]["label"] == re.sub("[\0\v\ud800\uffff]", "\ufffd", text)
    store = rdflib.Graph().parse(folder / "turtle", format="turtle")
    read = {
        str(value) for term in (SKOS.prefLabel, DCTERMS.title, TERMS.sentence) for value in store.objects(None, term)
    }
    assert read == {text.replace("\ud800", "\ufffd")}
    label = read_tables(folder / "csv")["concepts"]["label"][0]
    assert re.sub("[\0\ud800]", "\ufffd", text) in (label, label.removeprefix("'"))
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells(folder / "csv") + cells(folder / "neo4j"))


def test_an_export_replaces_only_an_earlier_export(graph, tmp_path):
    graph.save(tmp_path)
    export_graph(graph, "csv", tmp_path)
    export_graph(graph, "csv", tmp_path)
    (tmp_path / "documents.csv").write_text("title,abstract\nMine,All mine\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    refused = [
        ("csv", tmp_path, "documents.csv: not from an earlier export"),
        ("neo4j", tmp_path, "not from an earlier export"),
        ("csv", tmp_path / "graph.json", "this is a file"),
        ("turtle", tmp_path / "graph.json", "the graph itself"),
        ("graphml", tmp_path, "it is a folder"),
        ("gexf", tmp_path / "g", "give one of graphml"),
    ]
    for format, path, message in refused:
        with pytest.raises(InputError, match=message):
            export_graph(graph, format, path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
