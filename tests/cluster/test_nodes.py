"""`--address` on a real cluster: a head with no cores, and nodes of two cores and two logical GPUs."""

import math
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

import evoflock as ef
from evoflock.cluster import gpus, quiet
from evoflock.cluster.open import open_executor
from evoflock.cluster.ray.actors import Actors
from evoflock.cluster.settings import ClusterSettings
from evoflock.search.executor import Task
from tests import support
from tests.api.study.objectives import learning, record
from tests.cluster.running import SPACE, Blank, alive, bowl, outcome, run_on


class Nodes:
    def __init__(self, process):
        self.process, self.count = process, 0
        self.address = process.stdout.readline().strip()

    def resize(self, count):
        while self.count != count:
            self.count = self.tell("add" if self.count < count else "kill")

    def tell(self, word):
        print(word, file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline())


@pytest.fixture(scope="module")
def nodes():
    folder = quiet.private_folder()
    environment = quiet.environment(folder, quiet.write_token(folder / "token")) | quiet.LOOPBACK
    environment["RAY_TMPDIR"] = str(folder)
    environment.pop("CUDA_VISIBLE_DEVICES", None)
    command = [sys.executable, "-P", Path(__file__).with_name("nodes.py"), quiet.ray_folder(folder)]
    with (
        subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name in ("RAY_AUTH_MODE", "RAY_AUTH_TOKEN_PATH", *quiet.LOOPBACK):
            patch.setenv(name, environment[name])
        yield Nodes(process)
    shutil.rmtree(folder, ignore_errors=True)


def test_from_no_node_it_asks_for_its_workers_and_starts_when_they_come(nodes):
    nodes.resize(0)
    lines = []
    with closing(open_executor(3, nodes.address, "cuda", ClusterSettings(), [], lines.append)) as actors:
        assert "has room for a worker with a GPU. Waiting" in lines[0]
        support.wait_until(lambda: nodes.tell("demand") == 3)
        nodes.resize(1)
        run = run_on(actors, "run", objective=bowl, space=SPACE, strategy="random", budget=9, device="cuda")
    assert run.trials["worker"].str.contains(":gpu").all()


def test_a_search_is_sized_for_what_other_jobs_leave_and_a_gpu_that_fails_its_trial_step_is_not_taken(nodes):
    nodes.resize(2)
    with closing(Actors(1, nodes.address)) as other_job:
        other_job.wait_for_workers(1)
        run = support.minimize(
            lambda params, trial: bowl(params), SPACE, budget=9, address=nodes.address, workers="auto"
        )
    assert (run.spec["sized_for"], run.spec["device"]) == (3, "cuda" if gpus.usable() else "cpu")


def test_with_no_worker_a_run_waits_and_then_stops_resumable(nodes):
    nodes.resize(0)
    lines = []
    with closing(Actors(4, nodes.address, say=lines.append)) as actors:
        actors.wait_for_workers(0)
        actors.settings = ClusterSettings(worker_wait=1)
        with pytest.raises(ef.RunError, match="no worker for 1 s"):
            run_on(actors, "run", objective=bowl, space=SPACE, strategy="random", budget=20)
    assert "Waiting up to 300 s" in lines[0]
    assert len(ef.resume("run", objective=bowl, workers=1, quiet=True).trials) == 20


def test_late_nodes_are_used_and_lost_actors_and_nodes_change_no_trial(nodes, tmp_path):
    def held(params):
        (tmp_path / f"busy-{os.getpid()}").touch()
        support.wait_until((tmp_path / "go").exists)
        return bowl(params)

    def busy():
        return [int(path.name.partition("-")[2]) for path in tmp_path.glob("busy-*")]

    def disturb():
        support.wait_until(lambda: len(busy()) == 2)
        first = busy()[0]
        nodes.resize(2)
        support.wait_until(lambda: len(busy()) == 4)
        os.kill(first, signal.SIGKILL)
        nodes.resize(1)
        (tmp_path / "go").touch()

    nodes.resize(1)
    settings = {"space": SPACE, "strategy": {"name": "ga", "islands": 2, "migrate_every": 2}, "budget": 200}
    with closing(Actors(math.inf, nodes.address)) as actors, ThreadPoolExecutor() as beside:
        disturbing = beside.submit(disturb)
        run_on(actors, "disturbed", objective=held, **settings)
        disturbing.result()
    support.run(objective=bowl, out="calm", **settings)
    assert support.trials_of("disturbed") == support.trials_of("calm")
    support.wait_until(lambda: not any(map(alive, busy())))


def test_a_version_mismatch_is_named(nodes, tmp_path, monkeypatch):
    nodes.resize(max(1, nodes.count))
    (info := tmp_path / "site/evoflock-0.0.1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: evoflock\nVersion: 0.0.1\n")
    monkeypatch.setenv("PYTHONPATH", str(info.parent))
    with closing(Actors(1, nodes.address)) as actors, pytest.raises(ef.RunError, match=r"driver has 0\.0\.1"):
        actors.wait_for_workers(1)


def test_an_optuna_study_has_the_same_trials_on_a_cluster(nodes):
    nodes.resize(1)
    here, there = ef.create_study(seed=0), ef.create_study(seed=0, address=nodes.address, device="cpu")
    for study in (here, there):
        study.optimize(learning, 16)
    assert record(there) == record(here)
    assert "driver" not in set(there.run.trials["worker"])


@pytest.fixture(scope="module")
def on_gpus(nodes, tmp_path_factory):
    """The user's sibling module is gone from the disk before any worker looks for it."""
    nodes.resize(2)
    folder = tmp_path_factory.mktemp("project")
    (folder / "main.py").touch()
    (folder / "sibling.py").write_text("ANSWER = 42\n")
    with closing(Actors(math.inf, nodes.address, "cuda", code=[folder / "main.py"])) as actors:
        shutil.rmtree(folder)
        assert actors.wait_for_workers(4).places == 4
        yield actors


def test_sibling_modules_reach_workers_without_a_shared_disk(on_gpus):
    assert outcome(on_gpus, Task(Blank(), lambda _: __import__("sibling").ANSWER)).value == 42


@pytest.mark.parametrize("strategy", [{"name": "iga", "islands": 4}, {"name": "restart"}, {"name": "tpe"}])
def test_a_search_occupies_every_gpu_with_one_actor_each(on_gpus, strategy, tmp_path):
    def placed(params, trial):
        import ray

        node = ray.get_runtime_context().get_node_id()
        (tmp_path / f"at {node} {os.environ['CUDA_VISIBLE_DEVICES']} {trial.device} {os.getpid()}").touch()
        support.wait_until(lambda: len(list(tmp_path.glob("at *"))) >= 4)
        return bowl(params)

    run = run_on(on_gpus, "run", objective=placed, space=SPACE, strategy=strategy, budget=32, device="cuda")
    places = [path.name.split()[1:4] for path in tmp_path.glob("at *")]
    assert not run.result["failures"]
    assert len(places) == len({(node, gpu) for node, gpu, _ in places}) == 4
    assert {(gpu, device) for _, gpu, device in places} == {("0", "cuda"), ("1", "cuda")}
