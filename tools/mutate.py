"""Prove that the lessons' checks bite: break each exported equation and see its notebook fail.

python tools/mutate.py                               every break in tests/mutations/
python tools/mutate.py tests/mutations/znerd.toml    the breaks in one file

A break is applied in memory, so no file changes. It counts as caught only when a check fails: an `assert`, an
`assert_close` or a `gradcheck` that the notebook passes without the break. A crash proves nothing and is a failure.
"""

import argparse
import ast
import contextlib
import io
import json
import linecache
import multiprocessing
import os
import random
import re
import shutil
import sys
import tempfile
import tomllib
import traceback
import types
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
EXPORTED = re.compile(r"^#\s?\| exports?\s*$", re.MULTILINE)
# Thread pools and GPU contexts do not survive a fork, and the Agg backend renders nothing until a figure is saved.
FORKABLE = {
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false",
    "CUDA_VISIBLE_DEVICES": "",
    "MPLBACKEND": "agg",
}


@dataclass(frozen=True)
class Mutation:
    notebook: str
    equation: str
    function: str
    old: str
    new: str


class Verdict(NamedTuple):
    outcome: str  # "caught", or why not
    detail: str
    cell: int = -1


def read_mutations(path: Path) -> list[Mutation]:
    try:
        return [Mutation(**table) for table in tomllib.loads(path.read_text(encoding="utf-8"))["mutation"]]
    except (OSError, tomllib.TOMLDecodeError, TypeError) as error:
        sys.exit(f"{path}: {error}")
    except KeyError:
        sys.exit(f"{path}: no [[mutation]] table")


def code_cells(path: Path) -> list[str]:
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]


def locate(mutation: Mutation, cells: list[str]) -> int:
    """The exported cell that the break changes."""
    exported = {index: cell for index, cell in enumerate(cells) if EXPORTED.search(cell)}
    count = sum(cell.count(mutation.old) for cell in exported.values())
    if count != 1:
        raise ValueError(f"`old` occurs {count} times in the exported cells, not once")
    for name in mutation.function.split("."):
        if not any(re.search(rf"\b(def|class) {re.escape(name)}\b", cell) for cell in exported.values()):
            raise ValueError(f"no exported cell defines {name}")
    return next(index for index, cell in exported.items() if mutation.old in cell)


def in_fork(work: Callable[[], list[Verdict]], seconds: float | None = None) -> list[Verdict]:
    """What `work` returns in a copy of this process and its folder; nothing if it dies or runs out of time."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    state = random.getstate()  # a fork reseeds `random`

    def child(folder: str) -> None:
        random.setstate(state)
        os.chdir(shutil.copytree(".", folder, dirs_exist_ok=True))
        sender.send([tuple(verdict) for verdict in work()])

    with tempfile.TemporaryDirectory() as folder:
        process = context.Process(target=child, args=[folder])
        process.start()
        sender.close()
        try:
            return [Verdict(*fields) for fields in receiver.recv()] if receiver.poll(seconds) else []
        except EOFError:
            return []
        finally:
            process.kill()
            process.join()


def run_cells(cells: list[str], indices: range) -> Verdict | None:
    """Run cells as a kernel would, up to the first failure, and say whether a check raised it."""
    for index in indices:
        name = f"cell {index}"
        linecache.cache[name] = (len(cells[index]), None, cells[index].splitlines(keepends=True), name)
        try:
            with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
                exec(compile(cells[index], name, "exec"), vars(sys.modules["__main__"]))
        except Exception as error:
            ours = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith("cell ")]
            is_check = isinstance(error, AssertionError) or type(error).__name__ == "GradcheckError"
            if is_check and not EXPORTED.search(cells[int(ours[-1].filename.split()[1])]):
                return Verdict("caught", ours[-1].line or "", index)
            return Verdict("crashed", f"{type(error).__name__}: {error}".splitlines()[0], index)
    return None


def run_broken(cells: list[str], index: int, mutation: Mutation) -> list[Verdict]:
    broken = [*cells[:index], cells[index].replace(mutation.old, mutation.new), *cells[index + 1 :]]
    return [run_cells(broken, range(index, len(cells))) or Verdict("survived", "every check passed")]


def judge(cells: list[str], mutations: list[Mutation], seconds: float) -> list[Verdict]:
    """Run the intact notebook once, and fork at each cell that a break changes, so the cells before it run once."""
    sys.modules["__main__"] = types.ModuleType("__main__")
    vars(sys.modules["__main__"])["display"] = lambda *shown, **options: None
    verdicts, places = {}, {}
    for mutation in mutations:
        try:
            places[mutation] = locate(mutation, cells)
        except ValueError as error:
            verdicts[mutation] = Verdict("invalid", str(error))
    for index in range(len(cells)):
        for mutation in (mutation for mutation, place in places.items() if place == index):
            found = in_fork(partial(run_broken, cells, index, mutation), seconds)
            verdicts[mutation] = found[0] if found else Verdict("crashed", f"died, or ran past {seconds:g} seconds")
        if len(verdicts) == len(mutations) and all(verdict.cell < index for verdict in verdicts.values()):
            break  # the intact notebook has passed every check that caught a break
        if failure := run_cells(cells, range(index, index + 1)):
            return [Verdict("invalid", f"fails without a break: {failure.detail}")] * len(mutations)
    return [verdicts[mutation] for mutation in mutations]


def preload(cells: list[str]) -> None:
    """Run a notebook's imports, which take longer than its checks, here, where every fork inherits them."""
    for cell in cells:
        with contextlib.suppress(Exception):  # the run itself reports what is wrong
            imports: list[ast.stmt] = [s for s in ast.parse(cell).body if isinstance(s, ast.Import | ast.ImportFrom)]
            exec(compile(ast.Module(imports, []), "imports", "exec"), {})
    if "transformers" in sys.modules:
        __import__("transformers.models.bert.modeling_bert")
    if "torch" in sys.modules:
        __import__("torch._dynamo")  # the first optimizer would import it


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, default=sorted((ROOT / "tests/mutations").glob("*.toml")))
    parser.add_argument("--notebooks", type=Path, default=ROOT / "nbs", help="the folder that `notebook` is under")
    parser.add_argument("--seconds", type=float, default=300, help="the time that one broken notebook may take")
    arguments = parser.parse_args()
    mutations = list(dict.fromkeys(mutation for path in arguments.files for mutation in read_mutations(path)))
    if not mutations:
        sys.exit("no mutations to apply")
    try:
        notebooks = {name: code_cells(arguments.notebooks / name) for name in sorted({m.notebook for m in mutations})}
    except OSError as error:
        sys.exit(f"{error.filename}: {error.strerror}")
    os.environ.update(FORKABLE)
    warnings.simplefilter("ignore")
    caught = 0
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, cells in notebooks.items():
            print(name, flush=True)
            preload(cells)
            own = [mutation for mutation in mutations if mutation.notebook == name]
            verdicts = in_fork(partial(judge, cells, own, arguments.seconds)) or [Verdict("invalid", "died")] * len(own)
            for mutation, (outcome, detail, _) in zip(own, verdicts, strict=True):
                caught += outcome == "caught"
                print(f"  {outcome:9}{mutation.equation}, {mutation.function}: {detail}", flush=True)
                if outcome != "caught":
                    print(f"  {'':9}{mutation.old!r} -> {mutation.new!r}", flush=True)
    print(f"{caught} of {len(mutations)} breaks caught")
    sys.exit(caught < len(mutations))


if __name__ == "__main__":
    main()
