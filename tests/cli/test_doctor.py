"""`evoflock doctor`."""

import socket

from typer.testing import CliRunner

from evoflock.cli import app
from evoflock.cluster import gpus


def test_it_names_what_works_and_what_does_not(monkeypatch):
    monkeypatch.setattr(gpus, "cards", lambda: [gpus.Card("3", "GPU", "no kernel image is available")])
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        done = CliRunner().invoke(app, ["doctor", "--address", f"127.0.0.1:{closed.getsockname()[1]}"])
    lines = [" ".join(line.split()) for line in done.output.splitlines()]
    assert done.exit_code == 1
    assert "failed GPU 3: no kernel image is available" in lines
    assert any(line.startswith("failed Ray: No Ray cluster answers") for line in lines)
    assert any(line.startswith("ok Cores:") and "bit for bit" in line for line in lines)
