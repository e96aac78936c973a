"""Promise 5, and a run's manners towards the process that starts it."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import evoflock as ef
from evoflock.cluster import quiet
from tests import support
from tests.cluster.running import alive

HELD = """
import os, time, pathlib
import evoflock as ef

def held(params, trial):
    trial.report(5, 0)
    pathlib.Path(f"worker-{os.getpid()}").touch()
    time.sleep(600)

settings = {"objective": held, "space": {"x": ef.Float(0, 1)}, "strategy": "random", "schedule": "async"}
"""
LOCAL = 'ef.run(**settings, workers=2, out="run")'
ON_ITS_OWN_RAY = f"""
import sys
sys.path.append({str(Path(__file__).parents[2])!r})
from evoflock.cluster.ray.actors import Actors
from tests.cluster.running import run_on
run_on(Actors(2), "run", **settings)
"""

STRANGER = """
import sys
from ray._raylet import GcsClient
GcsClient(address=sys.argv[1]).get_all_node_info(timeout=20)
"""


def audited(tmp_path, environment):
    return environment | {"PYTHONPATH": str(Path(__file__).with_name("audit")), "AUDIT_LOG": str(tmp_path / "audit")}


def test_the_hook_notices_an_outside_address(tmp_path):
    # The event is only announced: no socket is made.
    script = "import sys; sys.audit('socket.connect', None, ('192.0.2.1', 80))"
    ended = subprocess.run([sys.executable, "-c", script], env=audited(tmp_path, dict(os.environ)), capture_output=True)
    assert ended.returncode
    assert "outside 192.0.2.1" in (tmp_path / "audit").read_text()


def test_a_ray_that_we_start_is_quiet_and_closed_and_dies_with_its_driver(tmp_path):
    (home := tmp_path / "home").mkdir()
    environment = audited(tmp_path, os.environ | {"HOME": str(home), "RAY_ADDRESS": "127.0.0.1:1"})
    driver = psutil.Popen([sys.executable, "-c", HELD + ON_ITS_OWN_RAY], env=environment)
    try:
        support.wait_until(lambda: len(list(tmp_path.glob("worker-*"))) == 2)
        started = [process for process in driver.children(recursive=True) if alive(process.pid)]
        sockets = [each for process in started for each in process.net_connections("inet")]
        assert any(each.status == psutil.CONN_LISTEN for each in sockets)
        hosts = {end.ip.removeprefix("::ffff:") for each in sockets for end in (each.laddr, each.raddr) if end}
        assert hosts <= {"127.0.0.1", "::1"}

        [head] = [process for process in started if process.name() == "gcs_server"]
        token = Path(head.environ()["RAY_AUTH_TOKEN_PATH"])
        assert token.stat().st_mode & 0o077 == token.parent.stat().st_mode & 0o077 == 0
        assert not any(token.read_text() in " ".join(process.cmdline()) for process in started)
        [raylet] = [process for process in started if process.name() == "raylet"]
        [address] = [word.partition("=")[2] for word in raylet.cmdline() if word.startswith("--gcs-address=")]
        tokenless = environment | quiet.SILENT | quiet.LOOPBACK
        stranger = subprocess.run(
            [sys.executable, "-c", STRANGER, address], env=tokenless, capture_output=True, text=True
        )
        assert stranger.returncode
        assert "token" in stranger.stderr.lower()
    finally:
        driver.kill()
        driver.wait()
    support.wait_until(lambda: not any(alive(process.pid) for process in started))
    log = (tmp_path / "audit").read_text()
    assert all(part in log for part in ("broker", "default_worker", "dashboard"))
    assert "outside" not in log
    assert not token.parent.exists()
    assert not list(home.glob("*ray*"))


def test_a_local_run_opens_no_port_and_dies_with_its_driver(tmp_path):
    driver = psutil.Popen([sys.executable, "-c", HELD + LOCAL], env=audited(tmp_path, dict(os.environ)))
    try:
        support.wait_until(lambda: len(list(tmp_path.glob("worker-*"))) == 2)
        started = driver.children(recursive=True)
        assert len(started) == 2
        assert not [each for process in (driver, *started) for each in process.net_connections("inet")]
    finally:
        driver.kill()
        driver.wait()
    support.wait_until(lambda: not any(alive(process.pid) for process in started))
    assert "outside" not in (tmp_path / "audit").read_text()


@pytest.mark.parametrize("address", ["ray://127.0.0.1:10001", "http://127.0.0.1:8265", "6379"])
def test_an_address_for_another_purpose_is_refused(address):
    with pytest.raises(ef.InputError, match="HOST:PORT"):
        support.run(objective=sum, vector={"size": 2, "low": 0, "high": 1}, address=address)


def test_an_address_at_which_nothing_listens_is_refused():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(ef.InputError, match="No Ray cluster answers"):
            support.minimize(sum, ef.Vector(2, 0, 1), address=f"127.0.0.1:{closed.getsockname()[1]}")
