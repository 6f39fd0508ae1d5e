"""Downloads, from a server that the tests start on 127.0.0.1."""

import hashlib
import shutil
import subprocess
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from hgnet_mgnn.data import fetching
from hgnet_mgnn.data.benchmarks import BENCHMARKS, SAMPLE, load_dataset
from hgnet_mgnn.data.files import InputError
from hgnet_mgnn.data.open_kbs import OPEN_KBS
from hgnet_mgnn.data.taxonomies import TAXONOMIES
from hgnet_mgnn.lab.cli import main


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Serves `publish(name, content)` under a download's name. Every other name gets a 404 from the same server."""
    served = tmp_path / "served"
    served.mkdir()
    monkeypatch.setenv("HGNET_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=served)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        for name, entry in fetching.DOWNLOADS.items():
            monkeypatch.setitem(fetching.DOWNLOADS, name, entry | {"url": f"{address}/{name.replace('/', '-')}"})

        def publish(name, content, expected=None):
            path = served / name.replace("/", "-")
            path.write_bytes(content)
            fetching.DOWNLOADS[name]["hashes"] = [expected or f"sha256:{hashlib.sha256(content).hexdigest()}"]
            return path

        yield publish
        server.shutdown()


def test_every_name_has_a_download():
    files = [file for group in (*BENCHMARKS.values(), *OPEN_KBS.values()) for file in group.values()]
    assert {*files, *TAXONOMIES.values()} == set(fetching.DOWNLOADS)


def test_fetch_ahead_then_work_without_the_server(publish, capsys):
    served = [publish(file, (SAMPLE / f"{split}.jsonl").read_bytes()) for split, file in BENCHMARKS["scierc"].items()]
    assert main(["fetch", "SciERC"]) == 0
    assert "all-MiniLM-L6-v2: ready" in capsys.readouterr().out
    for path in served:
        path.unlink()
    assert load_dataset("scierc").digest == load_dataset("sample").digest


def test_fetch_carries_on_past_a_failure(publish, capsys):
    publish("texeval2/science.taxo", b"0\tzoology\tscience\n")
    assert main(["fetch", "scier", "texeval-science"]) == 1
    printed = capsys.readouterr()
    assert "texeval-science: ready" in printed.out and "404" in printed.err
    assert main(["fetch", "scierk"]) == 1 and "did you mean" in capsys.readouterr().err


def test_a_wrong_download_leaves_nothing(publish, tmp_path):
    publish("scierc/dev.json", b"right").write_bytes(b"wrong")
    with pytest.raises(InputError, match="expected hash"):
        fetching.fetch("scierc/dev.json")
    assert not list((tmp_path / "data" / "scierc").iterdir())


def test_a_file_changed_afterwards_is_refused_and_kept(publish):
    publish("scierc/dev.json", b"right")
    path = fetching.fetch("scierc/dev.json")
    path.write_bytes(b"edited")
    with pytest.raises(InputError, match="benchmark's hash"):
        fetching.fetch("scierc/dev.json")
    assert path.read_bytes() == b"edited"


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_git_blob_ids(publish):
    blob = subprocess.check_output(["git", "hash-object", "--stdin"], input=b"rows\n").decode().strip()
    publish("reverb45k/reverb45k_test", b"rows\n", f"git:{blob}")
    assert fetching.fetch("reverb45k/reverb45k_test").read_bytes() == b"rows\n"


def test_an_archive_is_checked_by_the_files_in_it(data_dir, publish, tmp_path):
    with zipfile.ZipFile(tmp_path / "dev.zip", "w") as bundle:
        for file in (data_dir / "scienceie" / "dev").iterdir():
            bundle.write(file, f"../dev/{file.name}")
        bundle.writestr("__MACOSX/dev/._a.ann", "")
        bundle.writestr("dev/a.xml", "")
    publish("scienceie/dev", (tmp_path / "dev.zip").read_bytes(), fetching.DOWNLOADS["scienceie/dev"]["hashes"][0])
    assert len(list(fetching.fetch("scienceie/dev").iterdir())) == 100
    assert [path.name for path in (tmp_path / "data" / "scienceie").iterdir()] == ["dev"]
