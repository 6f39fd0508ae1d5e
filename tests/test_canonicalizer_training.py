"""The train_canonicalizer experiment: resuming, two processes, choosing on dev, and its shipped files."""

import pytest
import torch
import yaml

from hgnet_mgnn import Canonicalizer, InputError
from hgnet_mgnn.lab.launching import EXPERIMENTS, Experiment, run_experiment
from hgnet_mgnn.lab.merge_experiments import Study, Task, mistakes
from hgnet_mgnn.lab.merge_training import ResumableTrainer
from hgnet_mgnn.lab.sweep_files import plan_sweep
from hgnet_mgnn.mgnn.fitting import Problem
from hgnet_mgnn.pipeline.merge_settings import MergeSettings


@pytest.fixture(scope="module")
def task():
    return Task.load("sample")


def test_a_killed_run_resumes_with_the_same_result(task, tmp_path, monkeypatch):
    rows, model, loss, steps = task.splits["test"], Canonicalizer(), Problem.loss, []
    expected = model.merge(rows, merge_relations=False).noun_layer

    def dying(problem, network, batch):
        steps.append(batch)
        if len(steps) == 25:
            raise KeyboardInterrupt
        return loss(problem, network, batch)

    monkeypatch.setattr(Problem, "loss", dying)
    model.trainer = ResumableTrainer(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        model.merge(rows, merge_relations=False)
    resumed = model.merge(rows, merge_relations=False).noun_layer
    assert steps == [*range(25), *range(20, 30)] and not list(tmp_path.iterdir())
    torch.testing.assert_close((resumed.z, resumed.losses), (expected.z, expected.losses))


def test_a_study_chooses_without_the_test_split_and_keeps_its_scores(task, tmp_path, monkeypatch):
    settings, blind = MergeSettings(steps=0), Task("sample", "subject", {"dev": task.splits["dev"]})
    rows = Study(settings, tmp_path).variants(blind, tune=True, ablate=True)
    assert rows["no meta-graph"]["context"] == rows["no GNN"]["layers"] == 0
    assert [rows[f"no {term} loss"]["loss_weights"].index(0) for term in ("meta", "intra", "ranking")] == [0, 1, 2]
    monkeypatch.delattr(Canonicalizer, "merge")
    assert Study(settings, tmp_path).variants(blind, tune=True, ablate=True) == rows


@pytest.mark.skipif(torch.cuda.device_count() == 1, reason="two processes need two GPUs, or none")
def test_two_processes_train_the_papers_form_in_mixed_precision(tmp_path):
    paper = yaml.safe_load((EXPERIMENTS / "paper_mgnn.yaml").read_text())
    result = run_experiment("train_canonicalizer", tmp_path, paper | {"steps": 3, "mixed_precision": True}, processes=2)
    assert result["provenance"]["processes"] == 2 and len(result["losses"]["as given"]["test"]) == 3
    assert result["metrics"]["test"]["score"] > result["metrics"]["rows"]["by spelling"]["test"]


def test_the_notebook_shows_the_packages_defaults():
    config, defaults = Experiment("train_canonicalizer").configure({}), MergeSettings()
    shown = config.model_dump(include=set(MergeSettings.model_fields), exclude_none=True)
    assert shown == defaults.model_dump(include=set(shown))
    assert (config.meta_weight, config.intra_weight, config.ranking_weight) == defaults.loss_weights


@pytest.mark.parametrize("bad", [{"dataset": "reverb"}, {"form": "papre"}, {"layers": 9}, {"meta_weight": -1}])
def test_a_bad_parameter_stops_the_run(bad):
    with pytest.raises(InputError, match=f"{next(iter(bad))}|papre"):
        Experiment("train_canonicalizer").configure(bad)


def test_the_shipped_sweep_is_valid(tmp_path):
    assert len(plan_sweep("canonicalization", tmp_path).runs) == 6


def test_mistakes():
    rows = [("LSTM", "a", 0), ("LSTM", "a", 0), ("LSTM nets", "a", 1), ("GRU", "b", 0)]
    found = mistakes(
        [dict(zip(("subject", "subject_gold", "subject_id"), row, strict=True)) for row in rows], "subject"
    )
    assert [tuple(x.values()) for x in found] == [("split", 1, "LSTM | LSTM nets"), ("mixed", 1, "LSTM | GRU")]
