import numpy as np
import pytest
import torch
import yaml
from transformers import BertConfig, BertModel

from hgnet_mgnn import Extractor, InputError
from hgnet_mgnn.data.benchmarks import load_dataset
from hgnet_mgnn.lab import training
from hgnet_mgnn.lab.examples import Examples
from hgnet_mgnn.lab.launching import EXPERIMENTS, Experiment, run_experiment
from hgnet_mgnn.lab.training import ExtractorConfig, Trainer, train_extractor
from hgnet_mgnn.pipeline.encoders import load_encoder

CPU = torch.device("cpu")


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


def test_gold_lands_on_the_words_that_it_names(sample):
    examples = Examples(sample.splits["train"], sample.schema, load_encoder()[0])
    windows, chosen = examples.windows, np.random.default_rng(0).permutation(len(examples.windows))
    (_, gold), (_, words) = examples.batch(chosen, CPU), windows.batch(chosen, CPU)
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
    [{}, {"decomposition": False}, {"tcqk": False}, {"entity_head": "bio"}, {"graph_layers": 0}, {"channels": 1}],
    ids=str,
)
def test_each_form_of_the_model_trains_on_its_inputs_device(sample, tiny, switch):
    trainer = Trainer(ExtractorConfig(encoder=tiny, precision="float32", **switch), sample)
    batch, gold = trainer.examples.batch(np.arange(len(trainer.examples.windows)), trainer.device)
    with torch.device("meta"):
        loss = trainer.model(batch, gold, trainer.config)["total"]
    loss.backward()
    unreached = [
        n for n, w in trainer.model.named_parameters() if w.requires_grad and (w.grad is None or not w.grad.any())
    ]
    assert loss.isfinite() and not unreached


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_gpu_losses_agree_with_cpu(sample, tiny):
    trainer = Trainer(ExtractorConfig(encoder=tiny), sample)
    on_cpu, on_gpu = (
        trainer.model.to(device).eval()(*trainer.examples.batch(np.arange(8), device), trainer.config)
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


def test_the_notebook_shows_the_packages_defaults():
    defaults = ExtractorConfig().model_dump()
    assert Experiment("train_extractor").configure({}).model_dump(include=set(defaults)) == defaults
