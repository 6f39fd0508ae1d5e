"""The canonicalizer as a user meets it: what merges, what stays apart, pins, explanations, files and commands."""

import csv
import json
import random
from functools import cache

import pytest
import torch
from typer.testing import CliRunner

from hgnet_mgnn import Canonicalizer, InputError
from hgnet_mgnn.data.acronyms import definitions
from hgnet_mgnn.data.files import ASSETS
from hgnet_mgnn.data.tuples import read_pins, read_tuples
from hgnet_mgnn.lab.cli_canonicalize import app
from hgnet_mgnn.lab.cluster_scores import cluster_scores
from hgnet_mgnn.lab.merge_experiments import Task

SAMPLE = read_tuples(ASSETS / "tuples.jsonl")
ROLES = ("subject", "relation", "object")


@cache
def encoder():
    return cache(Canonicalizer(device="cpu").encoder.__call__)


def canonicalizer(*preset, **options):
    """One that shares its encoder and its vectors with the other tests."""
    made = Canonicalizer(*preset, device="cpu", **options)
    made.encoder = lambda texts, progress: encoder()(tuple(texts))
    return made


def labels(*subjects, **options):
    """The label of each subject, given as a phrase or as a phrase and its sentence."""
    rows = [{"subject": x} if isinstance(x, str) else {"subject": x[0], "sentences": [x[1]]} for x in subjects]
    return [row["subject_label"] for row in canonicalizer(**options).canonicalize(rows)]


def is_right(rows, gold):
    return cluster_scores([row[gold] for row in rows], [row["subject_id"] for row in rows])["average"] == 100


@pytest.fixture(scope="module")
def cases(cases_dir):
    return read_tuples(cases_dir / "tuples.jsonl")


@pytest.mark.parametrize("seed", [0, 1])
def test_the_shared_cases(cases, seed):
    merged = canonicalizer(seed=seed).canonicalize(cases)
    assert is_right(merged, "expected")
    assert {row["subject_label"] for row in merged if row["expected"] == "cnn"} == {"convolutional neural network"}


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_row_order_changes_no_id_or_label(cases, preset):
    rows = [row | {"line": i} for i, row in enumerate(SAMPLE + cases)]
    shuffled = random.Random(1).sample(rows, len(rows))
    merged = canonicalizer(preset).canonicalize(shuffled)
    assert [{key: out[key] for key in row} for row, out in zip(shuffled, merged, strict=True)] == shuffled
    assert sorted(merged, key=lambda row: row["line"]) == canonicalizer(preset).canonicalize(rows)


@pytest.mark.parametrize(
    "first, second",
    [
        ("support vector machine", "Support-Vector Machines"),
        ("tumour necrosis factor-α", "tumor necrosis factor alpha"),
        ("data set", "datasets"),
        ("GPT-2", "GPT2"),
        ("type II diabetes", "type 2 diabetes"),
        ("hearing loss", "loss of hearing"),
        ("convolution layer", "convolutional layers"),
        ("MNIST", "MNIST dataset"),
        ("GANs", "GAN models"),
        ("Marie Curie", "Curie"),
        ("E. coli", "Escherichia coli"),
    ],
)
def test_one_thing_merges(first, second):
    assert len(set(labels(first, second))) == 1


@pytest.mark.parametrize(
    "first, second",
    [
        ("GPT-2", "GPT-3"),
        ("BRCA1", "BRCA2"),
        ("CD4+ T cells", "CD4- T cells"),
        ("C", "C++"),
        ("CO", "Co"),
        ("hepatitis B", "hepatitis C"),
        ("linear regression", "non-linear regression"),
        ("hypertension", "hypotension"),
        ("encoder", "decoder"),
        ("adsorption", "absorption"),
        ("face detection", "face recognition"),
        ("text to image", "image to text"),
        ("neural network", "recurrent neural network"),
        ("NLP", "NLP models"),
        ("T cells", "Tumor cells"),
        ("computer vision", "computer vision tasks"),
        ("structural analysis", "structured analysis"),
    ],
)
def test_two_things_stay_apart(first, second):
    assert labels(first, second) == [first, second]


@pytest.mark.parametrize(
    "sentence, expected",
    [
        ("We use a support vector machine (SVM).", [("SVM", "support vector machine")]),
        ("An HMM (hidden Markov model) is fitted.", [("HMM", "hidden Markov model")]),
        ("Graph neural networks (GNNs; Scarselli 2009) help.", [("GNNs", "Graph neural networks")]),
        ("Tumor necrosis factor alpha (TNF-α) rises.", [("TNF-α", "Tumor necrosis factor alpha")]),
        ("We study explainable AI (XAI).", [("XAI", "explainable AI")]),
        ("Plants take up carbon dioxide (CO2).", [("CO2", "carbon dioxide")]),
        ("We train residual networks (ResNet50).", []),
        ("The error falls (Table 2) on all sets (ours).", []),
    ],
)
def test_definitions(sentence, expected):
    assert list(definitions(sentence)) == expected


@pytest.mark.parametrize(
    "span", ["Long short-term memory (LSTM) networks", "short-term memory (LSTM)", "Long short-term memory (LSTM"]
)
def test_a_phrase_that_holds_all_or_part_of_its_definition(span):
    sentence = "Long short-term memory (LSTM) networks are used for speech recognition."
    found = labels((span, sentence), ("LSTMs", "LSTMs recognize speech."))
    assert found[0] == found[1] and found[0].startswith("Long short-term memory") and "(" not in found[0]


def test_a_lower_case_acronym_is_spelled_out_unless_it_could_be_a_word():
    sentence = "A support vector machine (SVM) has a high mean average precision (MAP)."
    found = labels(("SVM", sentence), ("svm", "The svm is a machine."), ("MAP", sentence), ("map", "We draw a map."))
    assert found == ["support vector machine"] * 2 + ["mean average precision", "map"]


def test_context_picks_the_meaning_of_an_acronym():
    found = labels(
        ("SVD", "The singular value decomposition (SVD) factors a matrix."),
        ("SVD", "Cerebral small vessel disease (SVD) causes strokes."),
        ("SVD", "Stroke patients with SVD were scanned."),
        ("SVD", "We truncate the SVD of the matrix to a low rank."),
    )
    assert found[0] == found[3] == "singular value decomposition" and found[1] == found[2] == "small vessel disease"


def test_subjects_and_objects_share_ids_and_missing_parts_have_none():
    rows = [{"subject": "LSTMs", "relation": "beat", "object": "HMMs"}, {"subject": "HMM"}]
    first, second = canonicalizer().canonicalize(rows)
    assert first["object_id"] == second["subject_id"] != first["subject_id"]
    assert [second[key] for key in ("relation_id", "relation_label", "object_id", "object_label")] == [None] * 4
    assert "subject_id" not in rows[0] and canonicalizer().canonicalize([]) == []


def test_relations_merge_unless_turned_or_negated():
    phrases = ["is used for", "are used for", "is not used for", "uses", "is used by"]
    rows = [{"subject": "LSTMs", "relation": phrase, "object": "translation"} for phrase in phrases]
    ids = [row["relation_id"] for row in canonicalizer().canonicalize(rows)]
    assert ids[0] == ids[1] and len(set(ids)) == 4
    assert len({row["relation_id"] for row in canonicalizer().canonicalize(rows, merge_relations=False)}) == 5


def test_a_distinct_tuple_holds_its_two_ends_apart():
    row = {"subject": "hearing loss", "relation": "differs from", "object": "loss of hearing"}
    for distinct in (False, True):
        (merged,) = canonicalizer().canonicalize([row | {"distinct": distinct}])
        assert (merged["subject_id"] != merged["object_id"]) == distinct


@pytest.mark.parametrize("text", ["<b>x</b>", "=1+1", "神经网络", "???", "\ud83d", "x " * 900, 42])
def test_odd_phrases_are_kept(text):
    rows = [{"subject": text, "relation": text, "object": "speech"}, {"subject": "LSTM", "sentences": [str(text)]}]
    merged = canonicalizer().canonicalize(rows)
    assert merged[0]["subject"] == text and merged[0]["subject_label"] == str(text).strip()


def test_pins_win_over_the_evidence():
    phrases = ["heart attack", "myocardial infarction", "Transformer", "transformers", "IL-6", "IL-8"]
    pins = [(*phrases[:2], True), (*phrases[2:4], False), (*phrases[4:], True)]
    for given, expected in (([], [False, True, False]), (pins, [True, False, True])):
        found = labels(*phrases, pins=given)
        assert [a == b for a, b in zip(found[::2], found[1::2], strict=True)] == expected


def test_relations_can_be_pinned():
    rows = [{"subject": "aspirin", "relation": phrase, "object": "pain"} for phrase in ("treats", "is given for")]
    merged = canonicalizer(pins=[("treats", "is given for", True)]).canonicalize(rows)
    assert merged[0]["relation_id"] == merged[1]["relation_id"]


@pytest.mark.parametrize(
    "lines, message",
    [
        (["LSTM,GRO,together"], "line 2: 'GRO' is no phrase"),
        (["LSTM,GRU,together", "GRU,RNN,together", "LSTM,RNN,apart"], "line 4: .* both apart and together"),
        (["LSTM,GRU,maybe"], "line 2: pin must be"),
        (["LSTM,,apart"], "line 2: a pin needs two phrases"),
    ],
)
def test_a_bad_pin_names_its_line(tmp_path, lines, message):
    (path := tmp_path / "pins.csv").write_text("\n".join(["first,second,pin", *lines]))
    with pytest.raises(InputError, match=message):
        labels("LSTM", "GRU", "RNN", pins=path)


def test_explanations_agree_with_the_clusters(cases):
    result = canonicalizer().merge(cases)
    (versions,) = result.explain("ResNet-50", "ResNet-101")
    assert not versions.merged and "numbers" in versions.reason and versions.probability == 0
    assert list(versions.terms) == ["phrase", "sentences", "relations", "partners"]
    assert versions.canonical_weight == pytest.approx(sum(versions.terms.values()) / 4)
    assert all(f"{name} {value:.2f}" in str(versions) for name, value in versions.terms.items())
    assert sorted(why.merged for why in result.explain("LDA", "latent Dirichlet allocation")) == [False, True]
    with pytest.raises(InputError, match="'ResNet-18' is no phrase"):
        result.explain("ResNet-50", "ResNet-18")


def test_explanations_name_pins_and_missing_context():
    result = canonicalizer(pins=[("LSTM", "GRU", True)]).merge([{"subject": "LSTM"}, {"subject": "GRU"}])
    (why,) = result.explain("LSTM", "GRU")
    assert why.merged and "pinned together" in why.reason and why.terms["sentences"] is None


def test_the_default_trains_its_network():
    layer, untrained = (canonicalizer(**changes).merge(SAMPLE).noun_layer for changes in ({}, {"steps": 0}))
    assert len(layer.losses) == 30 and not torch.allclose(layer.z, untrained.z, atol=1e-3)
    assert not torch.allclose(untrained.z, untrained.meta.tables[0], atol=1e-2)


def test_word_vectors_replace_the_encoder(tmp_path):
    (path := tmp_path / "glove.txt").write_text("car 1 0.1 0\nautomobile 1 0 0.1\nbanana 0 1 0\n")
    rows = [{"subject": word} for word in ("car", "automobile", "banana")]
    ids = [row["subject_id"] for row in Canonicalizer("paper", word_vectors=str(path), layers=0).canonicalize(rows)]
    assert ids[0] == ids[1] != ids[2]
    path.write_text("car 1 0.1 0\nbanana 0 x 0\n")
    with pytest.raises(InputError, match="line 2: expected a word and 3 numbers"):
        Canonicalizer(word_vectors=str(path)).canonicalize(rows)


@pytest.mark.parametrize("changes", [{"cut": -1}, {"cutt": 0.5}, {"cut": float("nan")}])
def test_a_bad_setting_is_named(changes):
    with pytest.raises(InputError, match=f"setting {next(iter(changes))}"):
        Canonicalizer(**changes)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_no_tensor_is_made_on_the_default_device(preset):
    facts = [
        ("Bill Clinton", "led", "Arkansas"),
        ("Hillary Clinton", "left", "Chicago"),
        ("Clinton", "ran", "Arkansas"),
    ]
    rows = SAMPLE + [dict(zip(ROLES, fact, strict=True)) for fact in facts]
    model = Canonicalizer(preset, device="cpu", steps=2)
    expected = model.canonicalize(rows)
    with torch.device("meta"):
        result = model.merge(rows)
        assert result.rows() == expected and result.explain("LSTMs", "GRUs")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_agrees_with_the_cpu(cases):
    result = Canonicalizer(precision="float32").merge(SAMPLE + cases)
    assert result.noun_layer.z.is_cuda
    assert result.rows() == Canonicalizer(device="cpu", precision="float32").canonicalize(SAMPLE + cases)


@pytest.mark.parametrize("name, least", [("base", 96), ("biored", 84)])
def test_the_defaults_on_a_benchmark(data_dir, name, least):
    task = Task.load(name)
    merged = canonicalizer().canonicalize(task.splits["test"], merge_relations=False)
    assert task.score("test", [row["subject_id"] for row in merged])["score"] > least


@pytest.mark.parametrize("suffix, delimiter", [("csv", ","), ("csv", ";"), ("tsv", "\t")])
def test_tables_give_the_same_tuples(tmp_path, cases, suffix, delimiter):
    with open(path := tmp_path / f"tuples.{suffix}", "w", newline="", encoding="utf-8-sig") as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerow(["Subject", "Predicate", "Object", "Sentences", "expected"])
        writer.writerows([*map(row.get, ROLES), json.dumps(row["sentences"]), row["expected"]] for row in cases)
    assert read_tuples(path) == cases


@pytest.mark.parametrize(
    "content, message",
    [
        ("", "empty|no tuples"),
        ('{"subject": "a"}\n{"relation": "b"}', "line 2: no subject"),
        ('{"subject": "a"}\n{"subject": ', "line 2"),
        ('{"subject": ["a"]}', "line 1: subject must be text"),
        ('{"subject": "a", "sentences": [{}]}', "line 1: a sentence must be text"),
        ('{"subject": "a", "distinct": "perhaps"}', "line 1: distinct must be true or false"),
        (json.dumps({"subject": "a" * 3000}), "line 1: subject has 3,000 characters"),
    ],
)
def test_a_bad_file_names_its_line(tmp_path, content, message):
    (path := tmp_path / "tuples.jsonl").write_text(content)
    with pytest.raises(InputError, match=f"tuples.jsonl.*({message})"):
        read_tuples(path)


def test_the_commands(tmp_path, cases_dir):
    source, output, run = str(cases_dir / "tuples.jsonl"), tmp_path / "out.jsonl", CliRunner().invoke
    assert run(app, ["canonicalize", source, "-o", str(output)]).exit_code == 0
    assert is_right(read_tuples(output), "expected")
    (pins := tmp_path / "pins.jsonl").write_text('{"first": "IL-6", "second": "IL-8", "pin": "together"}')
    assert read_pins(pins)[0][:3] == ("IL-6", "IL-8", True)
    said = run(app, ["explain", source, "IL-6", "IL-8", "--pins", str(pins), "--set", "steps=2"]).output
    assert "are merged: they are pinned together" in said and "meta-graph terms" in said
    assert "is an input" in str(run(app, ["canonicalize", str(output), "-o", str(output)]).exception)


def test_a_label_leans_to_the_spelling_without_an_acronym():
    defining = ("deep learning approaches", "Deep learning (DL) is popular, and so are deep learning approaches.")
    assert set(labels(defining, "DL approach")) == {"deep learning approaches"}


def test_a_surname_does_not_join_two_people():
    facts = [("Marie Curie", "Warsaw"), ("Pierre Curie", "Paris"), *[("Curie", "Warsaw"), ("Curie", "Paris")] * 3]
    merged = canonicalizer().canonicalize([{"subject": s, "relation": "was born in", "object": o} for s, o in facts])
    assert [row["subject_label"] for row in merged[:2]] == ["Marie Curie", "Pierre Curie"]


def test_one_shared_sentence_among_many_does_not_part_two_names():
    both = "Marie Curie moved to Paris, where Curie studied physics."
    rows = [
        {"subject": name, "relation": "discovered", "object": thing, "sentences": [sentence]}
        for name in ("Marie Curie", "Curie")
        for thing in ("radium", "polonium")
        for sentence in (both, *(f"{name} discovered {thing}, says source {n}." for n in range(5)))
    ]
    assert {row["subject_label"] for row in canonicalizer().canonicalize(rows)} == {"Marie Curie"}
