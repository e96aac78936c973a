"""A job's own Ray cluster: a head in the batch step, and this module, run by srun, on every other node."""

import itertools
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from evoflock.cluster import gpus, machine, quiet
from evoflock.cluster.jobs.processes import end_children, leaving_no_process
from evoflock.search.errors import RunError

START_S = 300
LEAVE_S, REJOIN_S = 20, 3
STAND_INS = ("127.0.0.1", "127.0.1.1")
"""What some systems answer for their own name. No other node can reach it."""


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("", 0))
        return int(probe.getsockname()[1])


def _options(folder: Path) -> list[str]:
    """Ray's defaults are the whole host's resources, and ports that two jobs would share."""
    memory = machine.memory()
    options = {
        "temp-dir": quiet.ray_folder(folder),
        "num-cpus": machine.cores(),
        "num-gpus": len(gpus.for_workers()),
        "memory": int(0.7 * memory),
        "object-store-memory": max(80 * 2**20, min(int(0.3 * memory), shutil.disk_usage("/dev/shm").free // 2)),
        "min-worker-port": 0,
        "max-worker-port": 0,
        "dashboard-agent-listen-port": 0,
    }
    with suppress(OSError):
        if (address := socket.gethostbyname(socket.gethostname())) not in STAND_INS:
            options["node-ip-address"] = address
    return [f"--{name}={value}" for name, value in options.items()]


class Started(NamedTuple):
    address: str
    token_file: Path
    process: "subprocess.Popen[bytes]"


@contextmanager
def _ray(role: list[str], token: str | None, given_up: Callable[[], bool]) -> Iterator[Started]:
    """Run Ray on this node."""
    folder = quiet.private_folder()
    try:
        token_file, output = folder / "token", folder / "output"
        started = quiet.ray_folder(folder) / "ray_current_cluster"
        if token is None:
            quiet.write_token(token_file)
        else:
            token_file.touch(0o600)
            token_file.write_text(token)
        command = [sys.executable, "-P", "-m", "ray.scripts.scripts", "start", "--block", *role, *_options(folder)]
        environment = quiet.environment(folder, token_file) | {"DASHBOARD_METRIC_PORT": "0"}
        environment |= {gpus.VISIBLE: ",".join(gpus.for_workers())} if gpus.for_workers() else {}
        with output.open("wb") as file:
            ray = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=file, stderr=file)
        deadline = time.monotonic() + START_S
        while not (started.exists() and started.read_text()):
            if given_up():
                raise RunError("The job was stopped while Ray started.")
            if ray.poll() is not None or time.monotonic() > deadline:
                raise RunError(f"Ray did not start on {socket.gethostname()}:\n{output.read_text(errors='replace')}")
            time.sleep(0.1)
        yield Started(started.read_text().strip(), token_file, ray)
    finally:
        end_children()
        shutil.rmtree(folder, ignore_errors=True)


def _srun(count: int, address: str) -> list[str]:
    """The step spans the first node too, since a job's total of GPUs cannot be asked of fewer nodes."""
    # srun does not inherit --cpus-per-task, and must not end the step when one node fails or leaves.
    cpus = [f"--cpus-per-task={each}"] if (each := os.environ.get("SLURM_CPUS_PER_TASK")) else []
    return [
        *("srun", f"--nodes={count}", f"--ntasks={count}", "--ntasks-per-node=1", *cpus),
        *("--export=ALL", "--mpi=none", "--no-kill", "--kill-on-bad-exit=0", "--wait=0"),
        *(sys.executable, "-P", "-m", __name__, address, os.environ["SLURMD_NODENAME"]),
    ]


@contextmanager
def cluster(count: int, given_up: Callable[[], bool]) -> Iterator[tuple[str, dict[str, str]]]:
    """Run Ray on all `count` nodes. Gives its address, and the environment in which a driver is admitted.

    The work need not wait for the other nodes: each is used once it joins.
    """
    if not shutil.which("srun"):
        raise RunError("A job of several nodes needs srun. In a container, bind Slurm's commands into it.")
    head = [
        "--head",
        "--port=0",
        f"--ray-client-server-port={_free_port()}",
        "--include-dashboard=false",
        "--no-monitor",
    ]
    with _ray(head, None, given_up) as (address, token, _):
        # The token travels on standard input, whose end is also the sign to stop.
        srun = subprocess.Popen(_srun(count, address), stdin=subprocess.PIPE, bufsize=0)
        assert srun.stdin
        try:
            with suppress(BrokenPipeError):
                srun.stdin.write(token.read_bytes() + b"\n")
            yield address, quiet.environment(token.parent, token) | {"HOME": str(Path.home())}
        finally:
            srun.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                srun.wait(LEAVE_S)


def _join(address: str) -> None:
    token, signalled = sys.stdin.readline().strip(), []
    signal.signal(signal.SIGTERM, lambda *_: signalled.append(True))

    def stopped() -> bool:
        return bool(select.select([sys.stdin], [], [], 0.2)[0] or signalled)

    with leaving_no_process():
        for starts in itertools.count():
            try:
                with _ray([f"--address={address}"], token, stopped) as ray:
                    while ray.process.poll() is None and not stopped():
                        pass
            except RunError:
                if not starts:
                    raise
            if stopped():
                return
            # The head gives up a node that it cannot reach for a while, and takes it back only as a new one.
            say(f"Ray has ended on {socket.gethostname()}, which joins again.")
            time.sleep(REJOIN_S)


if __name__ == "__main__":
    try:
        if os.environ.get("SLURMD_NODENAME") != sys.argv[2]:
            _join(sys.argv[1])
    except RunError as error:
        sys.exit(f"Error: {error}")
