from itertools import product

import numpy as np
import pytest
import torch
import yaml
from transformers import BertConfig, BertModel

from hgnet_mgnn import Document, Extractor, InputError
from hgnet_mgnn.data.benchmarks import Dataset, load_dataset
from hgnet_mgnn.data.schemas import load_schema
from hgnet_mgnn.lab import training
from hgnet_mgnn.lab.examples import Examples
from hgnet_mgnn.lab.launching import EXPERIMENTS, Experiment, run_experiment
from hgnet_mgnn.lab.sources import unseen
from hgnet_mgnn.lab.training import ExtractorConfig, Trainer, train_extractor
from hgnet_mgnn.pipeline.encoders import load_encoder
from hgnet_mgnn.pipeline.windows import Windows

CPU = torch.device("cpu")
PLAIN = "We use a convolutional neural network for image classification."


@pytest.fixture(scope="module")
def sample():
    return load_dataset("sample")


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A folder with a very small encoder."""
    folder, tokenizer = tmp_path_factory.mktemp("encoder"), load_encoder()[0]
    torch.manual_seed(0)
    sizes = BertConfig(hidden_size=32, num_hidden_layers=1, num_attention_heads=2, intermediate_size=32)
    BertModel(sizes).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def labelled_batch(trainer, device, head=0):
    source = trainer.sources.gold[head]
    windows = source[head].windows
    chosen = windows.passages()[0] if source[head].schema.concept_level else np.arange(len(windows))
    return windows.batch(chosen, device)[0], {number: labels.gold(chosen, device) for number, labels in source.items()}


@pytest.mark.parametrize("context", [0, 64])
def test_gold_lands_on_the_words_that_it_names(sample, context):
    windows = Windows([document["text"] for document in sample.splits["train"]], load_encoder()[0], context)
    chosen = np.random.default_rng(0).permutation(len(windows))
    gold, (_, words) = (
        Examples(sample.splits["train"], sample.schema, windows).gold(chosen, CPU),
        windows.batch(chosen, CPU),
    )
    first, last = words[gold.spans.first], words[gold.spans.last]
    spans = list(zip(windows.document[first], windows.start[first], windows.end[last], strict=True))
    found = {(spans[h], spans[t], sample.schema.relation_types[r]) for h, t, r, _ in zip(*gold.relations, strict=True)}
    assert found == {
        (*((n, d["entities"][r[end]]["start"], d["entities"][r[end]]["end"]) for end in ("head", "tail")), r["type"])
        for n, d in enumerate(sample.splits["train"])
        for r in d["relations"]
    }


@pytest.mark.parametrize(
    "switch",
    [
        {},
        {"decomposition": False},
        {"tcqk": False},
        {"entity_head": "bio"},
        {"graph_layers": 0},
        {"channels": 1},
        {"context": 64},
    ],
    ids=str,
)
def test_each_form_of_the_model_trains_on_its_inputs_device(sample, tiny, switch):
    trainer = Trainer(ExtractorConfig(encoder=tiny, precision="float32", **switch), [sample])
    batch, gold = labelled_batch(trainer, trainer.device)
    with torch.device("meta"):
        loss = trainer.model(batch, gold, trainer.config)["total"]
    loss.backward()
    unreached = [
        n for n, w in trainer.model.named_parameters() if w.requires_grad and (w.grad is None or not w.grad.any())
    ]
    assert loss.isfinite() and not unreached


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_gpu_losses_agree_with_cpu(sample, tiny):
    trainer = Trainer(ExtractorConfig(encoder=tiny), [sample])
    on_cpu, on_gpu = (
        trainer.model.to(device).eval()(*labelled_batch(trainer, device), trainer.config)
        for device in (CPU, torch.device("cuda"))
    )
    torch.testing.assert_close(on_gpu, on_cpu, check_device=False, atol=1e-3, rtol=1e-3)


def test_a_killed_run_resumes_to_the_same_weights(sample, tiny, tmp_path, monkeypatch):
    config = ExtractorConfig(encoder=tiny, epochs=3)
    _, history = train_extractor(config, sample, tmp_path / "whole", progress=False)
    assert history[-1]["total"] < history[0]["total"]
    epochs, run = [], Trainer.run

    def run_until_killed(self, epoch, batches):
        epochs.append(epoch)
        if epochs == [0, 1]:
            raise KeyboardInterrupt
        return run(self, epoch, batches)

    monkeypatch.setattr(training.Trainer, "run", run_until_killed)
    with pytest.raises(KeyboardInterrupt):
        train_extractor(config, sample, tmp_path / "killed", progress=False)
    with pytest.raises(InputError, match="other settings or data"):
        train_extractor(config.model_copy(update={"seed": 1}), sample, tmp_path / "killed", progress=False)
    train_extractor(config, sample, tmp_path / "killed", progress=False)
    assert epochs == [0, 1, 1, 2]
    if not torch.cuda.is_available():  # a GPU adds in no fixed order
        whole, killed = ((tmp_path / name / "model/weights.safetensors").read_bytes() for name in ("whole", "killed"))
        assert whole == killed


@pytest.mark.skipif(torch.cuda.device_count() == 1, reason="two processes need two GPUs, or none")
def test_two_processes_train_the_papers_form(tiny, tmp_path):
    paper = yaml.safe_load((EXPERIMENTS / "paper.yaml").read_text())
    result = run_experiment("train_extractor", tmp_path, paper | {"encoder": tiny, "epochs": 2}, processes=2)
    assert result["provenance"]["processes"] == 2 and len(result["history"]) == 2
    model = Extractor.from_pretrained(tmp_path).model
    assert (model.architecture.entity_head, len(model.hgnet.layers)) == ("bio", 3)


@pytest.fixture(scope="module")
def drugs_file(tmp_path_factory):
    """PubTator abstracts in which a drug and a disease are related, and never share a sentence."""
    lines = []
    for number, (drug, disease) in enumerate(
        product(["aspirin", "heparin", "insulin"], ["fever", "asthma", "gout"] * 2)
    ):
        title, abstract = f"Trial {number} of {drug}.", f"Patients had {disease}. None had acne."
        lines += [f"{number}|t|{title}", f"{number}|a|{abstract}"]
        for name, kind in (drug, "Drug"), (disease, "Disease"), ("acne", "Disease"):
            start = f"{title} {abstract}".index(name)
            lines.append(f"{number}\t{start}\t{start + len(name)}\t{name}\t{kind}\tID{name}")
        lines += [f"{number}\tTreats\tID{drug}\tID{disease}", ""]
    path = tmp_path_factory.mktemp("drugs") / "drugs.pubtator"
    path.write_text("\n".join(lines))
    return path


@pytest.fixture(scope="module")
def drugs(drugs_file):
    return load_dataset(drugs_file)


def test_two_heads_learn_their_schemas_and_one_relates_across_sentences(sample, drugs, tiny, tmp_path):
    config = ExtractorConfig(encoder=tiny, epochs=8, context=32, adapter_rank=4)
    train_extractor(config, [sample, drugs], tmp_path, progress=False)
    model = Extractor.from_pretrained(tmp_path)
    (result,) = model.extract(["Trial 99 of heparin. Patients had gout. None had acne."])
    names = [entity["concept"] for entity in result["entities"]]
    assert (result["schema"], names) == ("drugs", ["heparin", "gout", "acne"])
    assert [(names[r["head"]], r["type"], names[r["tail"]]) for r in result["relations"]] == [
        ("heparin", "Treats", "gout")
    ]
    assert model.for_corpus([document["text"] for document in sample.splits["train"]]).schema == sample.schema
    plain = Extractor.from_pretrained(tmp_path, device="cpu", dtype=torch.float32).shared.heads[1]
    for rank in 0, 4:
        settings = {"start_from": str(tmp_path), "adapter_rank": rank, "precision": "float32"}
        trainer = Trainer(config.model_copy(update=settings), [drugs])
        batch, gold = labelled_batch(trainer, CPU)
        torch.testing.assert_close(
            trainer.model.cpu().eval()(batch, gold, config), plain(batch, gold[0], config), atol=1e-4, rtol=1e-4
        )
    with pytest.raises(InputError, match="no head for the schema biored, only for scierc, drugs"):
        model.with_schema("biored")


@pytest.mark.skipif(torch.cuda.device_count() == 1, reason="two processes need two GPUs, or none")
def test_two_processes_train_two_heads_on_gold_and_then_with_a_teacher(drugs_file, tiny, tmp_path):
    (tmp_path / "paper.txt").write_text(PLAIN)
    settings = {"encoder": tiny, "epochs": 1, "gold_epochs": 1, "more_datasets": [str(drugs_file)]}
    settings |= {"teacher": "default", "unlabelled": str(tmp_path / "paper.txt"), "unlabelled_share": 1}
    result = run_experiment("train_extractor", tmp_path / "run", settings, processes=2)
    first, second = (Extractor.from_pretrained(tmp_path / folder) for folder in ("run/gold", "run"))
    assert list(result["metrics"]) == ["scierc", "drugs"] and first.schemas == second.schemas
    assert first.fingerprint != second.fingerprint


def test_the_concept_head_trains_on_its_inputs_device(drugs, tiny):
    trainer = Trainer(ExtractorConfig(encoder=tiny, precision="float32"), [drugs])
    batch, gold = labelled_batch(trainer, trainer.device)
    with torch.device("meta"):
        loss = trainer.model(batch, gold, trainer.config)["total"]
    loss.backward()
    assert all(weight.grad.any() for weight in trainer.model.heads[0].concepts.parameters())


def test_a_teacher_labels_new_text_and_other_sets_text_but_nothing_held_out(sample, tiny, extractor):
    other = Dataset("other", load_schema("scier"), {"train": extractor.with_schema("scier").extract([PLAIN])})
    held_out = " ".join(document["text"] for document in sample.splits["test"])
    papers = [Document("new", PLAIN), Document("copy", held_out)]
    sources = Trainer(ExtractorConfig(encoder=tiny, teacher="default"), [sample, other], papers).sources
    assert [list(source) for source in (*sources.gold, sources.taught)] == [[0, 1], [1, 0], [0, 1]]
    assert sources.gold[0][0].documents[0] is sample.splits["train"][0]
    (taught,) = sources.taught[0].documents
    assert [entity["text"] for entity in taught["entities"]] == ["convolutional neural network", "image classification"]


def test_no_benchmark_trains_on_text_that_another_holds_out(data_dir):
    sets = [load_dataset(name) for name in ("scierc", "scier", "scienceie", "biored")]
    for dataset in sets:
        assert (
            unseen(dataset.splits["train"], [other for other in sets if other is not dataset])
            == dataset.splits["train"]
        )
        assert unseen(dataset.splits["test"], sets) == []


def test_a_run_starts_from_a_model_and_keeps_the_heads_that_it_knows(sample, drugs):
    shipped = Extractor.from_pretrained(device="cpu", dtype=torch.float32).model
    model = Trainer(ExtractorConfig(start_from="default"), [drugs, sample]).model.cpu()
    torch.testing.assert_close(model.heads[1].state_dict(), shipped.state_dict())


@pytest.mark.parametrize(
    ("settings", "copies", "papers", "message"),
    [
        ({}, 2, [], "schemas of one name"),
        ({}, 1, [Document("a", PLAIN)], "needs a teacher"),
        ({"start_from": "default", "tcqk": False}, 1, [], "default has tcqk True"),
        ({"start_from": "default", "adapter_rank": 2}, 1, [], "default has adapter_rank 0"),
    ],
)
def test_settings_that_cannot_train_are_refused(sample, settings, copies, papers, message):
    with pytest.raises(InputError, match=message):
        Trainer(ExtractorConfig(**settings), [sample] * copies, papers)


def test_the_notebook_shows_the_packages_defaults():
    defaults = ExtractorConfig().model_dump()
    assert Experiment("train_extractor").configure({}).model_dump(include=set(defaults)) == defaults
