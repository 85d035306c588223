import hashlib
import io
import socket
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

import saddlescope as ss
from saddlescope.games import datasets

RECORDS = np.random.default_rng(0).integers(0, 256, (5, 4, 3073), dtype=np.uint8)
PIXELS = RECORDS.reshape(20, -1)[:, 1:].reshape(20, 3, 1024).transpose(0, 2, 1).reshape(20, -1)


@pytest.fixture
def archive(tmp_path):
    path = tmp_path / "served" / "cifar-10-binary.tar.gz"
    path.parent.mkdir()
    with tarfile.open(path, "w:gz") as tar:
        for i, batch in enumerate(RECORDS, 1):
            member = tarfile.TarInfo(f"cifar-10-batches-bin/data_batch_{i}.bin")
            member.size = batch.size
            tar.addfile(member, io.BytesIO(batch.tobytes()))
    return path


@pytest.fixture
def server(archive, tmp_path, monkeypatch):
    """The publisher, played by a server on the loopback interface."""
    served = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=archive.parent))
    threading.Thread(target=served.serve_forever, daemon=True).start()
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(datasets, "CIFAR_URL", f"http://127.0.0.1:{served.server_port}/{archive.name}")
    monkeypatch.setattr(datasets, "CIFAR_SHA256", hashlib.sha256(archive.read_bytes()).hexdigest())
    yield served
    served.shutdown()
    served.server_close()


def test_the_archive_its_folder_and_arrays_give_the_same_rows(archive, tmp_path):
    with tarfile.open(archive) as tar:
        tar.extractall(tmp_path / "unpacked", filter="data")
    np.save(tmp_path / "rows.npy", PIXELS)
    np.savez(tmp_path / "both.npz", images=PIXELS.reshape(20, 32, 32, 3), labels=np.arange(20))
    for source in (archive, tmp_path / "unpacked", tmp_path / "rows.npy", tmp_path / "both.npz", PIXELS):
        assert (datasets.samples(source) == PIXELS).all()


def test_it_is_downloaded_once(server, archive):
    assert (datasets.samples("cifar10") == PIXELS).all()
    archive.unlink()
    assert (datasets.samples("cifar10") == PIXELS).all()


def test_a_damaged_or_missing_download_says_what_to_do(server, archive):
    archive.write_bytes(archive.read_bytes()[:-100])
    with pytest.raises(ss.InputError, match=r"checksum is wrong.*--data"):
        datasets.samples("cifar10")
    archive.unlink()
    with pytest.raises(ss.InputError, match=r"download failed.*--data"):
        datasets.samples("cifar10")


def test_bad_files(archive, tmp_path):
    archive.write_bytes(archive.read_bytes()[:20000])
    np.save(tmp_path / "flat.npy", np.ones(5))
    np.save(tmp_path / "pickle.npy", np.array([[{}], [{}]]))
    np.save(tmp_path / "nan.npy", np.full((3, 2), np.nan))
    cases = {
        archive: "truncated",
        "flat.npy": "a row for each",
        "pickle.npy": "is not a",
        "nan.npy": "finite",
        "": "has no data_batch",
        "no.npy": "There is no",
    }
    for name, message in cases.items():
        with pytest.raises(ss.InputError, match=message):
            datasets.samples(tmp_path / name)


def test_a_cache_that_cannot_be_written_is_named(server, tmp_path):
    (tmp_path / "cache").write_text("a file where the folder should be")
    with pytest.raises(ss.InputError, match=r"the cache .*cache can't be written.*--data"):
        datasets.samples("cifar10")


def test_a_silent_server_is_given_up_on(server, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setattr(datasets, "CIFAR_URL", f"http://127.0.0.1:{silent.getsockname()[1]}/archive")
        monkeypatch.setattr(datasets, "TIMEOUT", 0.05)
        with pytest.raises(ss.InputError, match=r"download failed \(ReadTimeout\)"):
            datasets.samples("cifar10")


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [">f8", ">f4", ">i2", "<f2", np.longdouble])
def test_any_byte_order_and_width(dtype, tmp_path):
    rows = np.array([[1, 2], [3, 5], [-4, 0]])
    np.save(tmp_path / "rows.npy", rows.astype(dtype))
    found, expected = (ss.Game.from_catalog("gan-one-layer", data) for data in (tmp_path / "rows.npy", rows))
    np.testing.assert_allclose(found.field([1, 2, 0.3, 0.4]), expected.field([1, 2, 0.3, 0.4]))


@pytest.mark.parametrize("dtype", [">f8", ">i4"])
def test_big_endian_data_in_a_game_of_ones_own(dtype):
    game = ss.Game.from_jax(lambda x, y, data: x * y * data.mean(), 1.0, 1.0, data=np.array([1, 5], dtype))
    np.testing.assert_allclose(game.field([1, 1]), [3, -3])


def test_a_csv_is_read_and_a_workbook_is_not_called_damaged(tmp_path):
    (tmp_path / "rows.CSV").write_text("a;b\n1,5;2\n3;-4\n")
    assert datasets.samples(tmp_path / "rows.CSV").tolist() == [[1.5, 2], [3, -4]]
    (tmp_path / "rows.xlsx").write_bytes(b"PK\3\4")
    with pytest.raises(ss.InputError, match="Save a spreadsheet as CSV"):
        datasets.samples(tmp_path / "rows.xlsx")
