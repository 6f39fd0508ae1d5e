"""Edit notebooks as text.

python tools/nb.py open nbs/1_znerd/01_decomposition.ipynb       writes .scratch/1_znerd/01_decomposition.py
python tools/nb.py save .scratch/1_znerd/01_decomposition.py     formats, exports and runs it, storing the outputs
python tools/nb.py export .scratch/1_znerd/01_decomposition.py   the same without running
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import jupytext
import nbformat
from jupytext.combine import combine_inputs_with_outputs
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbdev.clean import clean_nb
from nbdev.export import nb_export
from traitlets.config import Config

ROOT = Path(__file__).resolve().parent.parent
NOTEBOOKS, SCRATCH = ROOT / "nbs", ROOT / ".scratch"
KERNEL = {"display_name": "python3", "language": "python", "name": "python3"}


def as_text(path: Path) -> None:
    script = SCRATCH / path.relative_to(NOTEBOOKS).with_suffix(".py")
    script.parent.mkdir(parents=True, exist_ok=True)
    jupytext.write(jupytext.read(path), script, fmt="py:percent")
    print(script.relative_to(ROOT))


def export(script: Path) -> Path:
    """Update the notebook from its text form, keeping cell ids, and export its module alone."""
    path = NOTEBOOKS / script.relative_to(SCRATCH).with_suffix(".ipynb")
    notebook = jupytext.read(script, fmt="py:percent")
    if path.exists():
        notebook = combine_inputs_with_outputs(notebook, nbformat.read(path, 4))
    write(notebook, path)
    for arguments in (["check", "--fix-only", "--select", "I"], ["format"]):
        subprocess.run([sys.executable, "-m", "ruff", *arguments, "--quiet", path], check=True)
    nb_export(str(path), lib_path=ROOT / "hgnet_mgnn")
    return path


def run(path: Path) -> None:
    notebook = nbformat.read(path, 4)
    with tempfile.TemporaryDirectory() as folder:
        sockets = Config({"KernelManager": {"transport": "ipc", "ip": f"{folder}/.kernel"}})
        try:
            NotebookClient(notebook, config=sockets, record_timing=False, coalesce_streams=True).execute(cwd=folder)
        except CellExecutionError as error:
            sys.exit(f"{path.relative_to(ROOT)} failed:\n{str(error)[-4000:]}")
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if worth_storing(output)]
    write(notebook, path)
    if str(ROOT) in path.read_text(encoding="utf-8"):
        sys.exit(f"{path.relative_to(ROOT)} prints the path of this checkout")


def worth_storing(output: nbformat.NotebookNode) -> bool:
    """Progress bars and warnings belong to one run, so they are shown here and not stored."""
    if output.get("name") == "stderr":
        print(*(line for line in output.text.splitlines(keepends=True) if "Warning" in line), sep="", end="")
        return False
    return "application/vnd.jupyter.widget-view+json" not in output.get("data", {})


def write(notebook: nbformat.NotebookNode, path: Path) -> None:
    notebook.metadata = nbformat.from_dict({"kernelspec": KERNEL})
    clean_nb(notebook, allowed_cell_metadata_keys=["tags"])
    nbformat.write(notebook, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["open", "save", "export"])
    parser.add_argument("paths", nargs="+", type=lambda name: Path(name).resolve())
    arguments = parser.parse_args()
    for path in arguments.paths:
        if arguments.action == "open":
            as_text(path)
        elif arguments.action == "export":
            export(path)
        else:
            run(export(path))


if __name__ == "__main__":
    main()
