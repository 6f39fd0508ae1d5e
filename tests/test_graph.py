"""Decoding, storing, querying and drawing the graph."""

import io
import json
import subprocess
import sys

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hgnet_mgnn import InputError, KnowledgeGraph, load_graph
from hgnet_mgnn.graph.decoding import decode_hierarchy

nodes = st.integers(0, 7)
claims = st.lists(st.tuples(nodes, nodes, st.sampled_from(["is-a", "part-of"]), st.floats(0, 1)), max_size=40)


@pytest.fixture
def stored(cases_dir):
    """A graph that the first release wrote. Never regenerate it: every later release must open it."""
    return cases_dir / "graph-format-1.json"


@pytest.fixture
def graph(stored):
    return load_graph(stored)


def labels(concepts):
    return [concept["label"] for concept in concepts]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@given(claims)
def test_decoding_matches_networkx(edges):
    whole, kinds = nx.empty_graph(8, nx.DiGraph), {"is-a": nx.DiGraph(), "part-of": nx.DiGraph()}
    for parent, child, kind, _ in sorted(edges, key=lambda edge: -edge[3]):
        if not nx.has_path(whole, child, parent):
            whole.add_edge(parent, child)
            kinds[kind].add_edge(parent, child)
    expected = [(*edge, kind) for kind, dag in kinds.items() for edge in nx.transitive_reduction(dag).edges]
    assert sorted(edge[:3] for edge in decode_hierarchy(iter(edges))) == sorted(expected)


def test_decoding_a_long_cycle_drops_its_weakest_edge():
    ring = [(i, (i + 1) % 3000, "is-a", 1.0 + i) for i in range(3000)]
    assert sorted(decode_hierarchy(ring)) == ring[1:]


def test_format_1_opens_and_survives_a_round_trip(graph, stored, tmp_path):
    assert graph.summary() == "5 documents, 15 concepts, 14 relations, 6 hierarchy edges"
    graph.meta["mine"] = graph.concepts[0]["mine"] = ["kept"]
    graph.save(tmp_path / "a")
    again = load_graph(tmp_path / "a")
    assert again == graph
    again.save(tmp_path / "b")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert (
        json.loads((tmp_path / "a/graph.json").read_bytes())["documents"]
        == json.loads(stored.read_bytes())["documents"]
    )


def test_a_graph_with_only_the_required_fields_works_everywhere(tmp_path):
    span = {"document": "d", "start": 0, "end": 1}
    concepts = [
        {"id": i, "label": name, "type": "T", "abstraction": None, "aliases": [], "mentions": [{**span, "text": "a"}]}
        for i, name in enumerate("ab")
    ]
    relations = [{"head": 0, "type": "r", "tail": 1, "score": 1, "evidence": [span]}]
    hierarchy = [{"parent": 1, "child": 0, "kind": "is-a"}]
    fields = {"documents": [{"id": "d", "text": "a b"}], "concepts": concepts, "relations": relations}
    (tmp_path / "graph.json").write_text(json.dumps({"format_version": 1, **fields, "hierarchy": hierarchy}, indent=2))
    for graph in (load_graph(tmp_path), KnowledgeGraph([], [], [], [])):
        graph.save(tmp_path)
        for format in ("graphml", "turtle", "neo4j", "csv"):
            graph.export(format, tmp_path / format)
        assert load_graph(tmp_path) == graph
        assert graph.to_networkx().number_of_edges() == graph.to_pyg().num_edges == 2 * len(graph.relations)
        assert len(graph.to_dataframes()["concepts"]) == len(graph.plot().axes[0].patches) == len(graph.concepts)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.update(format_version=2, concepts=None), "format version 2 is newer"),
        (lambda f: f.pop("format_version"), "no format_version"),
        (lambda f: f.pop("hierarchy"), "no list of hierarchy"),
        (lambda f: f["concepts"][3].pop("label"), r"concepts\[3\].label: Field required"),
        (lambda f: f["relations"][1].update(score="high"), r"relations\[1\].score"),
        (lambda f: f["relations"][1].update(score=float("nan")), r"relations\[1\].score"),
        (lambda f: f["relations"][1].update(tail="gone"), "no concept has the id 'gone'"),
        (lambda f: f["concepts"][1].update(id="c0"), "two concepts have the same id"),
        (lambda f: f["concepts"][2]["mentions"][0].update(end=10**6), r"concepts\[2\].mentions: no such text"),
        (lambda f: f.update(schema="scierc"), "schema"),
    ],
)
def test_a_damaged_graph_is_refused_in_one_line_and_never_replaced(graph, stored, tmp_path, change, message):
    fields = json.loads(stored.read_bytes())
    change(fields)
    (tmp_path / "graph.json").write_text(json.dumps(fields, indent=1))
    before = contents(tmp_path)
    for action in (load_graph, graph.save):
        with pytest.raises(InputError, match=f"graph.json: .*{message}") as caught:
            action(tmp_path)
        assert "\n" not in str(caught.value)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(("text", "message"), [("", "line 1"), ('{\n"a": ', "line 2"), ("[" * 10**5, "nested")])
def test_a_file_that_is_not_json(tmp_path, text, message):
    with pytest.raises(InputError, match="graph.json: No such file"):
        load_graph(tmp_path)
    (tmp_path / "graph.json").write_text(text)
    with pytest.raises(InputError, match=message):
        load_graph(tmp_path)


@pytest.mark.parametrize("name", ["graph.json", "graph.html"])
def test_other_peoples_files_are_kept(graph, tmp_path, name):
    (tmp_path / "notes.txt").write_text("mine")
    graph.save(tmp_path)
    graph.save(tmp_path)
    (tmp_path / name).write_text('{"nodes": []}')
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"{name}.*another folder"):
        graph.save(tmp_path)
    with pytest.raises(InputError, match="this is a file"):
        graph.save(tmp_path / "notes.txt")
    assert contents(tmp_path) == before and before["notes.txt"] == b"mine"


def test_a_disk_that_fills_between_the_two_files_leaves_the_old_pair(graph, tmp_path):
    resource = pytest.importorskip("resource")
    KnowledgeGraph([], [], [], []).save(tmp_path)
    before, limits = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))  # room for graph.json but not for the page
    try:
        with pytest.raises(InputError, match="graph.html: cannot write"):
            graph.save(tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path) == before


def test_finding_a_concept(graph):
    for name in ("LSTM", "lstms", " Long Short Term  Memory", "c0", graph.concepts[0]):
        assert graph.concept(name)["label"] == "long short-term memory"
    assert sorted(labels(graph.find("LDA"))) == ["Latent Dirichlet allocation", "Linear discriminant analysis"]
    assert labels(graph.search("Neural Networks")) == ["recurrent neural networks", "neural networks"]
    assert graph.find("nothing") == []
    with pytest.raises(InputError, match="'LDA' names 2 concepts.*Latent.*Linear"):
        graph.ancestors("LDA")
    with pytest.raises(InputError, match="no concept is called 'speech'.*'speech recognition'"):
        graph.concept("speech")


def test_walking_the_hierarchy(graph):
    chain = ["long short-term memory", "recurrent neural networks", "neural networks"]
    assert labels(graph.ancestors("forget gate")) == chain
    assert labels(graph.ancestors("forget gate", kind="part-of")) == chain[:1]
    assert labels(graph.ancestors("forget gate", steps=2)) == chain[:2]
    assert sorted(labels(graph.descendants("RNNs", kind="is-a"))) == ["GRUs", chain[0]]
    with pytest.raises(InputError, match="is-a or part-of"):
        graph.ancestors("RNNs", kind="isa")


def test_relations_and_their_evidence(graph):
    assert len(graph.relations_of("LSTM")) == 5
    [relation] = graph.relations_of("speech recognition", "LSTM", type="used for")
    [row] = graph.evidence(relation)
    assert row["sentence"] == "Long short-term memory (LSTM) networks are used for speech recognition."
    assert (row["title"], row["year"], row["doi"]) == ("On speech", 2015, "10.0000/example<1>#2")
    assert [row] == graph.evidence("LSTM", type="USED-FOR")
    assert [(m["document"], m["text"]) for m in graph.mentions("RNNs")][-1] == ("speech", "RNNs")


def test_networkx_pyg_and_dataframes_hold_the_same_graph(graph):
    network, data, frames = graph.to_networkx(), graph.to_pyg(), graph.to_dataframes()
    triples = {(r["head"], r["tail"], r["type"]) for r in graph.relations}
    assert set(network.edges) == triples == set(frames["relations"][["head", "tail", "type"]].itertuples(index=False))
    marked = {(tail, head, kind) for head, tail, kind in network.edges(data="hierarchy") if kind}
    assert marked == {(h["parent"], h["child"], h["kind"]) for h in graph.hierarchy}
    assert data.validate() and data["concept"].x.sum(1).tolist() == [1] * len(graph.concepts)

    def pairs(name):
        return {tuple(data["concept"].id[i] for i in pair) for pair in data[name].edge_index.T.tolist()}

    assert pairs("USED_FOR") == {(head, tail) for head, tail, type in triples if type == "USED-FOR"}
    assert pairs("COMPARE") == {pair[::-1] for pair in pairs("COMPARE")}
    assert pairs("hierarchy_part_of") == {(graph.concept("forget gate")["id"], "c0")}
    assert frames["documents"]["year"].dropna().astype(str).tolist() == ["2014", "2015"]


def test_figures_draw_any_label(graph):
    neighbourhood = graph.plot("LSTM")
    heights = {text.get_text(): text.get_position()[1] for text in neighbourhood.axes[0].texts}
    assert heights["recurrent neural networks"] > heights["forget gate"]
    tree = graph.plot_hierarchy("neural networks", limit=3)
    assert [text.get_text() for text in tree.axes[0].texts][-1] == "long short-term memory (3)"
    for figure in (graph.plot(), graph.plot("convolutional neural network"), neighbourhood, tree):
        figure.savefig(io.BytesIO(), format="pdf")


def test_loading_querying_and_exporting_need_no_torch(stored, tmp_path):
    script = """if True:
        import sys, hgnet_mgnn
        graph = hgnet_mgnn.load_graph(sys.argv[1])
        graph.evidence("LSTM"), graph.ancestors("LSTM"), graph.save("kg"), graph._repr_html_()
        for format in ("graphml", "turtle", "neo4j", "csv"):
            graph.export(format, format)
        assert not {"torch", "pandas", "networkx"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", script, stored], cwd=tmp_path, check=True)
    load_graph(stored).save(tmp_path / "here")
    assert contents(tmp_path / "kg") == contents(tmp_path / "here")  # whatever the hash seed
