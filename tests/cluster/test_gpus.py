"""Which GPUs a run takes, and what it does when one fails. Only the tests marked `gpu` need a real one."""

import os
from contextlib import closing
from pathlib import Path

import pytest

import evoflock as ef
from evoflock.api.assembly.prepare import prepare
from evoflock.api.spec import collect
from evoflock.cluster import gpus, machine
from evoflock.cluster.auto import Auto
from evoflock.cluster.local.processes import Processes
from evoflock.cluster.open import local_places
from evoflock.cluster.settings import ClusterSettings
from tests import support
from tests.cluster.running import SPACE, bowl, poison_this_process, run_on

RANDOM = {"space": SPACE, "strategy": "random", "budget": 12}


@pytest.fixture
def plug_in(monkeypatch):
    """Pretend that the machine has a GPU for each of these troubles, where None is no trouble."""

    def plug_in(*troubles):
        monkeypatch.setattr(gpus, "has_driver", lambda: True)
        monkeypatch.setattr(
            gpus, "cards", lambda: [gpus.Card(str(at), "GPU", each) for at, each in enumerate(troubles)]
        )

    return plug_in


def seen(params, trial):
    return {"score": 0, "on": trial.device, "sees": f"[{os.environ.get('CUDA_VISIBLE_DEVICES')}]"}


@pytest.mark.parametrize(
    ("device", "cpus", "share", "workers"),
    [
        ("cpu", 1, 1, 16),
        ("cpu", 5, 1, 3),
        ("cuda", 1, 1, 4),
        ("cuda", 1, 0.3, 12),
        ("cuda", 1, 2, 2),
        ("cuda", 8, 1, 2),
    ],
)
def test_workers_on_16_cores_and_4_gpus(monkeypatch, plug_in, device, cpus, share, workers):
    plug_in(*[None] * 4)
    for name, count in {"cores": 16, "copies_in_memory": 99}.items():
        monkeypatch.setattr(machine, name, lambda count=count: count)
    assert local_places("auto", device, ClusterSettings(cpus_per_trial=cpus, gpus_per_trial=share)) == workers


@pytest.mark.parametrize(("share", "expected"), [(0.5, ["a", "b", "c", "d", "a"]), (2, ["a,b", "c,d"])])
def test_gpus_are_dealt_out_in_turn(share, expected):
    settings = ClusterSettings(gpus_per_trial=share)
    assert [settings.gpus_of(worker, "abcd") for worker in range(len(expected))] == expected


def test_a_function_that_is_not_told_its_device_gets_the_cores_but_may_use_a_gpu_by_itself(plug_in):
    plug_in(None)
    run = support.minimize(bowl, **RANDOM)
    assert (run.spec["device"], run.spec["cluster"]["hide_gpus"]) == ("cpu", False)
    assert not ef.resume(run.path, objective=bowl, budget=13, quiet=True).spec["cluster"]["hide_gpus"]


def test_auto_takes_only_a_gpu_that_passes_a_trial_step(plug_in, capsys):
    plug_in("no kernel image is available", None)
    run = support.minimize(seen, **RANDOM, quiet=False)
    assert set(zip(run.trials["on"], run.trials["sees"], strict=True)) == {("cuda", "[1]")}
    assert "no kernel image" in capsys.readouterr().err
    plug_in("no kernel image is available")
    assert support.minimize(seen, **RANDOM).spec["device"] == "cpu"
    with pytest.raises(ef.InputError, match=r"no GPU that torch can use \(no kernel image"):
        support.minimize(seen, **RANDOM, device="cuda")


def test_a_job_takes_no_gpu_that_it_was_not_given(monkeypatch):
    monkeypatch.setattr(gpus, "has_driver", lambda: True)
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert gpus.cards.__wrapped__() == []


def test_auto_keeps_small_networks_on_the_cores_and_gives_large_ones_the_gpu(plug_in):
    plug_in(None)
    settings = {"model": "bn-mlp", "data": support.patients(400), "target": "sick"}
    small = prepare(collect(None, settings))
    assert small.spec.device == "cpu"
    assert "sooner on the cores" in small.assembled.notes[-1]
    large = {"space": {"depth": 3, "width": 1024, "batch_size": 256}}
    assert prepare(collect(None, settings | large)).spec.device == "cuda"


def test_mps_falls_back_with_a_word():
    run = support.minimize(seen, **RANDOM, device="mps")
    assert run.spec["device"] == "cpu"
    assert "Apple's GPU" in run.result["notes"][0]


def test_device_cpu_hides_the_gpus(plug_in):
    plug_in(None)
    assert set(support.minimize(seen, **RANDOM, device="cpu", workers="auto").trials["sees"]) == {"[]"}


def test_after_a_cuda_error_in_the_driver_a_worker_takes_over(monkeypatch):
    driver, errors = os.getpid(), iter([None, None, "CUDA error"])
    monkeypatch.setattr(gpus, "poisoning", lambda: next(errors))
    with closing(Auto(1, 1, lambda: Processes(1), print)) as executor:
        run = run_on(executor, "run", objective=lambda params: float(os.getpid() == driver), **RANDOM)
    assert list(run.trials["score"]) == [1] * 2 + [0] * 10


def test_a_gpu_that_stays_broken_is_left_out(tmp_path):
    def on_a_bad_card(params):
        if os.environ["CUDA_VISIBLE_DEVICES"] == "77":
            poison_this_process()
        support.wait_until((tmp_path / "left out").exists)
        return bowl(params)

    def say(line):
        if "is left out" in line:
            Path(tmp_path, "left out").touch()

    with closing(Processes(2, gpu_ids=["77", "78"], say=say)) as executor:
        run = run_on(executor, "run", objective=on_a_bad_card, **RANDOM)
        assert executor.workers == 1
    assert set(run.trials["status"]) == {"complete"}


@pytest.mark.gpu
def test_a_real_cuda_error_fails_only_the_trial_that_causes_it():
    def out_of_bounds(params, trial):
        import torch

        return float(torch.ones(3, device=trial.device)[torch.tensor([9 * (params["x"] == 5)], device=trial.device)])

    run = support.minimize(out_of_bounds, **RANDOM, start={"x": 5}, cluster={"gpus_per_trial": 0.5}, workers=2)
    assert run.spec["device"] == "cuda"
    assert list(run.trials["status"]) == ["failed"] + ["complete"] * 11
