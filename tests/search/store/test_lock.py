"""The run folder's lock on a disk that has no `flock`, as some shared ones do not."""

import errno
import fcntl
import socket

import pytest

import evoflock as ef
from evoflock.search.store import lock
from evoflock.search.store.folder import RunFolder


@pytest.fixture(autouse=True, params=[errno.ENOSYS, errno.ENOLCK])
def _without_flock(monkeypatch, request):
    def refuse(*_):
        raise OSError(request.param, "no flock here")

    monkeypatch.setattr(fcntl, "flock", refuse)
    monkeypatch.setattr(lock, "LEASE_S", 1.0)


def test_a_living_owner_keeps_others_out():
    with RunFolder("run").owned(), pytest.raises(ef.InputError, match="in use by process"):
        RunFolder("run").owned().__enter__()


def test_the_lock_of_an_owner_that_died_on_another_machine_is_recovered():
    folder = RunFolder("run")
    with folder.owned():
        left = {file: file.read_text() for file in folder.path.iterdir()}
    for file, text in left.items():
        file.write_text(text.replace(socket.gethostname(), "another-node"))
    assert "another-node" in (folder.path / ".lock-lease").read_text()
    with folder.owned():
        assert socket.gethostname() in (folder.path / ".owner").read_text()
