"""The wheel, and an install from a git URL, work away from the checkout and without the notebook tools."""

import json
import os
import re
import shutil
import subprocess
import sys
from configparser import ConfigParser
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parent.parent
TOOLS = "nbdev", "fastcore", "execnb", "jupytext", "pytest", "rdflib", "distributed"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_package_builds_a_graph(source, tmp_path):
    project, site, work, hidden = (tmp_path / name for name in ("project", "site", "work", "hidden"))
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist", "kg", "runs", "_docs")
    shutil.copytree(ROOT, project, ignore=ignored)
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, project)  # by way of the source archive
        (target,) = tmp_path.glob("*.whl")
    else:
        shutil.copy(ROOT / ".gitignore", project)
        for step in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "all"],
        ):
            run("git", *step, cwd=project)
        target = f"git+{project.as_uri()}"
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile", "--target", site, target)
    shutil.rmtree(project)

    work.mkdir()
    hidden.mkdir()
    (hidden / "sitecustomize.py").write_text(f"import sys\nsys.modules.update(dict.fromkeys({TOOLS}))\n")
    options = {"cwd": work, "env": os.environ | {"PYTHONPATH": os.pathsep.join([str(site), str(hidden)])}}
    where = "import hgnet_mgnn.lab.launching as module; print(module.__file__, module.EXPERIMENTS, sep='\\n')"
    module, experiments = map(Path, run(sys.executable, "-c", where, **options).splitlines())
    assert module.is_relative_to(site) and experiments.is_relative_to(site)
    shipped = {path.name for path in (ROOT / "nbs/experiments").glob("*.*") if path.is_file()}
    assert shipped <= {path.name for path in experiments.iterdir()}

    run(site / "bin/hgnet", "build", "-o", "kg", **options)
    graph = json.loads((work / "kg/graph.json").read_text(encoding="utf-8"))
    assert len(graph["documents"]) >= 15 and graph["relations"] and graph["hierarchy"]
    assert (work / "kg/graph.html").stat().st_size > 10_000


def test_every_import_is_a_declared_requirement():
    settings = ConfigParser()
    settings.read(ROOT / "settings.ini")
    lines = " ".join(settings["extras"][name] for name in ("requirements", "dask", "peers")).split()
    declared = {canonicalize_name(Requirement(line).name) for line in lines} | {"distributed"}
    source = "\n".join(path.read_text(encoding="utf-8") for path in (ROOT / "hgnet_mgnn").rglob("*.py"))
    imported = set(
        re.findall(r"^\s*(?:from (\w+)[\w.]* import |import (\w+)[\w.]*(?: as \w+)?$)", source, re.MULTILINE)
    )
    names = {a or b for a, b in imported} - {*sys.stdlib_module_names, "hgnet_mgnn"}
    providers = packages_distributions()
    assert not {name for name in names if not declared & set(map(canonicalize_name, providers.get(name, [name])))}
