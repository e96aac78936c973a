"""Three runs on two nodes that only a cable joins: a Slurm job, a Ray job, and one that joins that Ray by address.

They go through the same troubles together, since each trouble takes its time. Every node needs its own network, and
N2_PID must name a process in that of the second.
"""

import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, chdir, suppress

import psutil
import pytest

import evoflock as ef
from evoflock.cluster.jobs import slurm
from tests.cluster.jobs.head import kill_with_children, running_head
from tests.cluster.jobs.project import Project
from tests.cluster.jobs.slurm_jobs import start_again, until
from tests.strategies import descent
from tests.support import COMMAND, run, trials_of, wait_until

pytestmark = [
    pytest.mark.slurm,
    pytest.mark.timeout(700),
    pytest.mark.skipif("N2_PID" not in os.environ, reason="no Slurm cluster with its nodes apart"),
]
CUT_S = 60
FREE_ON_N1 = '2 * (socket.gethostname() == "n1")'
"""So each trouble finds every worker of the second node in a trial."""
LATE = """
import os, socket, time
while socket.gethostname() == "n2" and not os.path.exists({come!r}):
    time.sleep(0.1)
"""
"""As sitecustomize, it holds back every Python on the second node."""


def raylets_on_n2():
    found, network = [], os.readlink(f"/proc/{os.environ['N2_PID']}/ns/net")
    for process in psutil.process_iter(["name"]):
        with suppress(OSError):
            if process.info["name"] == "raylet" and os.readlink(f"/proc/{process.pid}/ns/net") == network:
                found.append(process)
    return found


def cable(state):
    subprocess.run(["ip", "link", "set", "eth1", state], check=True)


def join_n2(head, hidden):
    """With the module that keeps a Slurm job's node in its cluster. There the folder `hidden` is empty."""
    hiding = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', hidden]
    entering = ["nsenter", "-t", os.environ["N2_PID"], "-n", "-u"]
    command = [*entering, *hiding, sys.executable, "-m", "evoflock.cluster.jobs.nodes"]
    node = psutil.Popen([*command, head.address, "n1"], stdin=subprocess.PIPE, env=os.environ | {"IN_JOB": "1"})
    node.stdin.write(head.token.read_bytes() + b"\n")
    node.stdin.flush()
    return node


class Scene:
    def __init__(self, folder, stack):
        self.projects = {
            name: Project(folder / name, FREE_ON_N1).with_the_default_strategy()
            for name in ("slurm", "jobs", "address")
        }
        self.folder, self.stack, self.private = folder, stack, folder / "private"

    def start(self):
        slurms, jobs, address = self.projects.values()
        (self.folder / "sitecustomize.py").write_text(LATE.format(come=str(self.folder / "come")))
        setup = ["export IN_JOB=1", f"export PYTHONPATH={self.folder}"]
        self.job = ef.submit_slurm(slurms.spec, out=slurms.out, nodes=2, cpus_per_node=2, setup=setup)
        self.stack.callback(slurm.call, "scancel", self.job.id)
        self.head = head = self.stack.enter_context(running_head("10.77.0.1", cpus=0))
        (self.folder / "environment.yaml").write_text("env_vars: {IN_JOB: '1'}")
        options = "--runtime-env", self.folder / "environment.yaml", "--set", "workers=1"
        commands = [
            ["submit", "ray", jobs.spec, "--out", jobs.out, "--address", head.url, *options],
            ["run", address.spec, "--out", address.out, "--address", head.address],
        ]
        self.drivers = [psutil.Popen([*COMMAND, *map(str, each)], env=head.environment) for each in commands]
        for driver in self.drivers:
            self.stack.callback(lambda driver=driver: driver.poll() is None and kill_with_children(driver))

    def until_all_have_new_workers_on_n2(self):
        wait_until(lambda: all(each.workers_on("n2") for each in self.projects.values()), 200)

    def forget_workers(self):
        for project in self.projects.values():
            project.forget_workers()

    def play(self):
        wait_until(lambda: self.projects["slurm"].workers_on("n1") and self.projects["address"].out.exists(), 200)
        (self.folder / "come").touch()
        self.private.mkdir()
        self.stack.callback(kill_with_children, join_n2(self.head, self.private))
        self.until_all_have_new_workers_on_n2()

        raylets = raylets_on_n2()
        assert len(raylets) == 2
        for raylet in raylets:
            for process in (raylet, *raylet.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        self.forget_workers()
        self.until_all_have_new_workers_on_n2()

        slurm.call("scancel", "--batch", "--signal=TERM", self.job.id)
        until(self.job, lambda: self.job.status().state == "queued")
        self.projects["slurm"].forget_workers()
        start_again(self.job)
        self.until_all_have_new_workers_on_n2()

        cable("down")
        self.stack.callback(cable, "up")
        time.sleep(CUT_S)
        cable("up")
        for project in self.projects.values():
            project.open_gate()
        self.codes = [self.job.wait().code, *(driver.wait(200) for driver in self.drivers)]


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    folder = tmp_path_factory.mktemp("apart")
    with chdir(folder), ExitStack() as stack:
        scene = Scene(folder, stack)
        scene.start()
        scene.play()
        yield scene


@pytest.mark.parametrize(("name", "workers"), [("slurm", 4), ("jobs", 1), ("address", 1)])
def test_it_ends_with_the_trials_of_an_undisturbed_run(scene, name, workers):
    project = scene.projects[name]
    assert scene.codes == [0, 0, 0]
    assert trials_of(project.out) == project.local_trials(sized_for=workers)


def test_the_slurm_job_got_its_node_back_and_was_requeued(scene):
    assert scene.job.logs().count("which joins again") >= 1
    assert scene.job.logs().count(f"Slurm job {scene.job.id} starts") == 2
    assert "Lost the worker n2:" in scene.job.logs()


def test_checkpoints_reach_a_node_that_shares_no_disk(scene):
    shutil.copy(descent.__file__, code := scene.private / "descent.py")
    settings = {"objective": f"{code}:descend", "space": descent.SPACE, "strategy": descent.PBT | {"interval": 10}}
    here = run(**settings, out=scene.private / "here")
    there = scene.head.cli(
        "run", here.path / "spec.toml", "--address", scene.head.address, "--out", scene.private / "there"
    )
    assert there.returncode == 0, there.stderr
    assert set(ef.load(scene.private / "there").trials["worker"].str[:2]) == {"n2"}
    assert trials_of(scene.private / "there") == trials_of(here.path)
