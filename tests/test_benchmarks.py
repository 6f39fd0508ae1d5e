"""Annotated data: the benchmarks' counts, and users' own files."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hgnet_mgnn.data.annotations import concept_ids, read_json_annotations
from hgnet_mgnn.data.benchmarks import SAMPLE, load_dataset, read_annotations, split_by_document
from hgnet_mgnn.data.files import InputError, write_jsonl
from hgnet_mgnn.data.open_kbs import load_tuples
from hgnet_mgnn.data.taxonomies import load_taxonomy

TEXT = "LSTMs and GRUs are recurrent networks.\n"
BRAT = "T1\tModel 0 5\tLSTMs\nT2\tModel 10 14\tGRUs\nT3\tModel 19 37\trecurrent networks\nR1\tis_a Arg1:T1 Arg2:T3\n"
PUBTATOR = (
    "1|t|Aspirin eases pain.\n1|a|Aspirin is cheap. Fever and pain fell.\n"
    "1\t0\t7\tAspirin\tDrug\tD1\n1\t14\t18\tpain\tDisease\tD2\n1\t20\t27\tAspirin\tDrug\tD1\n"
    "1\t38\t52\tFever and pain\tDisease\tD3,D2\n1\tTreats\tD1\tD2\tNovel\n1\tTreats\tD1\tD3\tNo\n\n"
)
DYGIE = {
    "doc_key": "a",
    "sentences": [["We", "test", "."], ["LSTMs", "-LRB-", "RNNs", "-RRB-", " ", "aid", "parsing"]],
    "ner": [[], [[3, 3, "Method"], [9, 9, "Task"]]],
    "relations": [[], [[3, 3, 9, 9, "USED-FOR"]]],
}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes((content if isinstance(content, str) else json.dumps(content) + "\n").encode())
    return folder


def triples(record):
    entities = record["entities"]
    return [(entities[r["head"]]["text"], r["type"], entities[r["tail"]]["text"]) for r in record["relations"]]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("scierc", {"sentences": [1861, 275, 551], "entities": [5598, 811, 1685], "relations": [3219, 455, 974]}),
        ("scier", {"sentences": [5575, 713, 854, 580]}),
        ("biored", {"documents": [400, 100, 100], "entities": 20419, "relations": 6503}),
        ("scienceie", {"documents": [350, 50, 100]}),
    ],
)
def test_benchmark_counts_are_the_published_ones(data_dir, name, expected):
    data = load_dataset(name)
    for field, counts in expected.items():
        found = [split[field] for split in data.counts().values()]
        assert (sum(found) if isinstance(counts, int) else found) == counts
    for record in (record for records in data.splits.values() for record in records):
        assert "-LRB-" not in record["text"]
        assert all(record["text"][e["start"] : e["end"]] == e["text"] for e in record["entities"])


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("base", {"dev": 2346, "test": 6693}),
        ("ambiguous", {"dev": 9190, "test": 25364}),
        ("reverb45k", {"dev": 5451, "test": 35812}),
        ("biored", {"test": 3438}),
        ("combo", {"all": 3465}),
    ],
)
def test_tuples_are_whole_shuffled_and_free_of_side_information(data_dir, name, sizes):
    allowed = {"sentences", *(role + end for role in ("subject", "relation", "object") for end in ("", "_gold"))}
    for split, size in sizes.items():
        rows = load_tuples(name, split)
        gold = [row["subject_gold"] for row in rows]
        assert len(rows) == size
        assert sum(map(str.__eq__, gold, gold[1:])) < 0.3 * size
        assert all(set(row) <= allowed and row.get("object_gold") != "NULL" for row in rows)


def test_the_halves_of_combo_share_no_cluster(data_dir):
    dev, test = ([row["subject_gold"] for row in load_tuples("combo", split)] for split in ("dev", "test"))
    assert len(dev) + len(test) == 3465 and not set(dev) & set(test)


def test_taxonomies(data_dir):
    materials, science = load_taxonomy("sphere-materials"), load_taxonomy("texeval-science")
    assert (len(materials.concepts), len(materials.edges)) == (6510, 833)
    assert [len(load_taxonomy(name).concepts) for name in ("sphere-physics", "texeval-eurovoc")] == [8245, 125]
    assert len(science.concepts) == 452
    for taxonomy, edge in ((materials, ("Materials Processing", "Casting")), (science, ("science", "life science"))):
        assert tuple(map(taxonomy.concepts.index, edge)) in taxonomy.edges


def test_dygie_becomes_plain_text(tmp_path):
    [record] = read_annotations(write(tmp_path, {"a.json": DYGIE}))
    assert record["text"] == "We test . LSTMs ( RNNs ) aid parsing"
    assert record["sentences"] == [[0, 9], [10, 36]]
    assert triples(record) == [("LSTMs", "USED-FOR", "parsing")]


@given(st.lists(st.lists(st.text("aé😀\u2028 -", max_size=3), max_size=5), min_size=1, max_size=4))
def test_every_token_keeps_its_text(tmp_path_factory, sentences):
    tokens = [token.strip() for sentence in sentences for token in sentence]
    path = tmp_path_factory.getbasetemp() / "tokens.jsonl"
    write_jsonl(path, [{"sentences": sentences, "ner": [[[i, i, "X"] for i, token in enumerate(tokens) if token]]}])
    [record] = read_json_annotations(path)
    assert [record["text"][e["start"] : e["end"]] for e in record["entities"]] == [token for token in tokens if token]


def test_brat_relations_groups_and_discontinuous_spans(tmp_path):
    more = "T4\tModel 0 5;29 37\tLSTMs networks\nA1\tNegated T1\n#1\tAnnotatorNotes T1\tsure\n"
    [record] = read_annotations(write(tmp_path, {"a.txt": TEXT, "a.ann": "*\tSame T1 T2 T3\n" + BRAT + more}))
    assert record["entities"][3]["text"] == "LSTMs and GRUs are recurrent networks"
    assert len(record["relations"]) == 4 and triples(record)[-1] == ("LSTMs", "is_a", "recurrent networks")


def test_pubtator_pairs_mentions_within_a_sentence_only(tmp_path):
    data = load_dataset(write(tmp_path, {"corpus.txt": PUBTATOR}))
    [record] = data.splits["train"]
    assert triples(record) == [("Aspirin", "Treats", "pain")]
    assert len(record["concept_relations"]) == 2
    assert data.schema.concept_level and data.schema.symmetric == ("Treats",)
    assert concept_ids("D007859|D008569") == ["D007859", "D008569"] and concept_ids("p|SUB|G|1|R") == ["p|SUB|G|1|R"]


@pytest.mark.parametrize(
    ("clean", "saved"),
    [
        ({"a.json": DYGIE}, {"a.json": json.dumps([DYGIE], indent=2)}),
        ({"a.json": DYGIE}, {"a.JSONL": "\ufeff" + json.dumps(DYGIE, indent=2)}),
        ({"a.pubtator": PUBTATOR}, {"a.txt": PUBTATOR.replace("\n", "  \r\n")}),
        (
            {"a.txt": TEXT, "a.ann": BRAT},
            {"a.txt": TEXT.replace(" are", "\r\nare"), "a.ann": BRAT.replace("\t", " ").replace("\n", "\r\n")},
        ),
    ],
)
def test_files_as_people_save_them(tmp_path, clean, saved):
    [expected], [found] = read_annotations(write(tmp_path / "a", clean)), read_annotations(write(tmp_path / "b", saved))
    assert (found["entities"], found["relations"]) == (expected["entities"], expected["relations"])


def test_a_taxonomy_file_as_typed(tmp_path):
    write(tmp_path, {"a.tsv": "Child\tParent\r\nlife science\tscience\r\n\r\necology\tLife\xa0Science \r\n"})
    taxonomy = load_taxonomy(tmp_path / "a.tsv")
    assert (taxonomy.concepts, taxonomy.edges) == (["ecology", "life science", "science"], [(2, 1), (1, 0)])


def test_sphere_offsets_are_repaired_or_counted(tmp_path, caplog):
    names = [("Kernel (Operating Systems)", [2, 9]), ("Central Processing Unit", [19, 22]), ("Cache", [5, 9])]
    line = {
        "text": "Kernels manage the CPU.",
        "entities": [{"id": i, "name": name, "span": span, "type": "Concept"} for i, (name, span) in enumerate(names)],
        "relations": [{"source": 0, "target": i, "type": "is-a-subconcept-of"} for i in (1, 2)],
        "sentence_id": 1,
    }
    data = load_dataset(write(tmp_path, {"a.jsonl": line}))
    assert triples(data.splits["train"][0]) == [("Kernels", "is-a-subconcept-of", "CPU")]
    assert data.schema.hierarchical == {"is-a-subconcept-of": "is-a"}
    assert "left out 2" in caplog.text


def test_extractions_can_be_read_back_as_gold(tmp_path):
    gold = load_dataset("sample").splits["test"]
    write_jsonl(tmp_path / "corrected.jsonl", gold)
    assert [*map(triples, read_annotations(tmp_path))] == [*map(triples, gold)]


def test_the_schema_is_inferred_or_given(tmp_path):
    write(tmp_path, {"a.txt": TEXT, "a.ann": BRAT.replace("Model 10", "model 10"), "README.txt": "Notes."})
    data = load_dataset(tmp_path)
    assert (data.schema.entity_types, data.schema.hierarchical) == (("Model",), {"is_a": "is-a"})
    assert {entity["type"] for entity in data.splits["train"][0]["entities"]} == {"Model"}
    write(tmp_path, {"schema.yaml": "entity_types: [MODEL]\nrelation_types: [is-a]\nsymmetric: [is-a]"})
    assert load_dataset(tmp_path).schema.symmetric == ("is-a",)
    with pytest.raises(InputError, match=r"a\.ann, document a: Model is not among the entity_types"):
        load_dataset(tmp_path, "scierc")


def test_names_say_the_split(tmp_path):
    names = ["Train/test_1", "validation/b", "my-test/c"]
    write(tmp_path, {f"{name}.ann": BRAT for name in names} | {f"{name}.txt": TEXT + name for name in names})
    splits = load_dataset(tmp_path).splits
    assert {split: records[0]["id"] for split, records in splits.items()} == {
        "train": "test_1",
        "dev": "b",
        "test": "c",
    }


def test_dev_is_held_out_when_absent(tmp_path):
    shutil.copy(SAMPLE / "train.jsonl", tmp_path / "mine.jsonl")
    first, again, other = (load_dataset(str(tmp_path / "mine.jsonl"), seed=seed) for seed in (0, 0, 1))
    assert [len(records) for records in first.splits.values()] == [9, 1]
    assert first.digest == again.digest != other.digest
    assert first.schema == load_dataset("sample").schema
    with pytest.raises(InputError, match="no test split"):
        first.split("test")


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), min_size=1, max_size=25), st.integers(0, 5))
def test_no_document_is_on_both_sides(pairs, seed):
    records = [{"id": f"d{name}", "text": f"t{text}"} for name, text in pairs]
    train, dev = split_by_document(records, seed)
    assert train and len(train) + len(dev) == len(records)
    assert not {value for r in train for value in r.values()} & {value for r in dev for value in r.values()}
    assert split_by_document(records[::-1], seed)[1] == dev[::-1]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.json": DYGIE | {"ner": [[], [[3, 30, "Method"]]]}}, r"a\.json, line 1: .*outside"),
        ({"a.json": DYGIE | {"ner": [[], [[0, 0, "Method"]]]}}, "over the whole document"),
        ({"a.json": DYGIE | {"relations": [[[0, 0, 3, 3, "X"]]]}}, "not an entity"),
        ({"a.json": {"sentences": [["a"]]}}, "no field 'ner'"),
        ({"a.json": DYGIE | {"ner": [[3, 3, "Method"]]}}, "line 1: expected DyGIE"),
        ({"a.txt": " " + TEXT, "a.ann": BRAT}, r"a\.ann, line 1: characters 0 to 5"),
        ({"a.txt": TEXT, "a.ann": BRAT + "R2\tis_a Arg1:T1 Arg2:T9"}, "line 5: .*T9"),
        ({"a.txt": TEXT, "a.ann": BRAT + "T1\tModel 6 9\tand"}, "used twice"),
        ({"a.ann": BRAT}, r"a\.txt: No such file"),
        ({"a.pubtator": PUBTATOR.replace("\t14\t18", "\t13\t17")}, "line 4: characters"),
        ({"a.pubtator": PUBTATOR + "2\t0\t1\tA\tDrug\tD1"}, "line 10: .*title line"),
        ({"a.json": ""}, "no annotated documents"),
        ({"notes.md": "x"}, "no annotated documents"),
        ({"train_dev.json": DYGIE}, "could mean train or dev"),
    ],
)
def test_a_bad_file_is_named_with_its_line_and_cause(tmp_path, files, message):
    with pytest.raises(InputError, match=message) as caught:
        load_dataset(write(tmp_path, files))
    assert "\n" not in str(caught.value)
