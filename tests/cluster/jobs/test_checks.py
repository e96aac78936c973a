"""What is settled before anything is queued, and what a job does once it has started. No scheduler is needed."""

import math
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from zipfile import ZipFile

import pytest

import evoflock as ef
from evoflock.api.jobs import submit
from evoflock.api.jobs.request import check_request
from evoflock.cluster.jobs import bundle, slurm
from evoflock.cluster.jobs.files import JobFiles, Status
from tests.cluster.jobs.project import AWKWARD, Project
from tests.support import cli, patients, trials_of

NOBODY = "http://127.0.0.1:1"


@pytest.fixture
def project():
    return Project("project")


def queued(project, spec=None, **settings):
    """The folder as a job finds it."""
    files = JobFiles(project.out)
    with files.locked():
        files.begin(check_request(spec or project.spec, project.out, settings).toml)
    return files


def test_a_dry_run_prints_the_script_and_writes_nothing(project):
    options = "--nodes 4 --gpus-per-node 2 --time 2h --partition gpu --account lab --sbatch=--mem=16G --dry-run"
    done = cli("submit", "slurm", project.spec, "--out", project.out, *options.split(), "--setup", "module load cuda")
    lines = done.stdout.splitlines()
    for option in ("nodes=4", "gpus-per-node=2", "cpus-per-task=2", "time=120", "partition=gpu", "mem=16G", "requeue"):
        assert f"#SBATCH --{option}" in lines, done.stderr
    assert lines[lines.index("set -e") + 1] == "module load cuda"
    assert not project.out.exists()


def test_paths_stay_text_in_the_script(project):
    python = Path(f"python {AWKWARD}").absolute()
    python.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    python.chmod(0o700)
    script = submit.slurm_script(project.spec, out=AWKWARD, python=python)
    printed = subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True).stdout
    assert str(Path(AWKWARD).absolute()) in printed.splitlines()
    assert not Path("injected").exists()


@pytest.mark.parametrize(
    ("given", "written"), [(90, "90"), ("1-12:00", "1-12:00"), ("04:00:00", "04:00:00"), ("1h30m", "90"), ("61s", "2")]
)
def test_time_limits(project, given, written):
    assert f"#SBATCH --time={written}\n" in submit.slurm_script(project.spec, time=given)


@pytest.mark.parametrize(
    ("text", "seconds"), [("0:45", 45), ("1:02:03", 3723), ("2-00:00:01", 172801), ("UNLIMITED", math.inf)]
)
def test_time_left_as_squeue_writes_it(text, seconds):
    assert slurm.seconds_in(text) == seconds


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nodes": 0}, "nodes: input should be greater"),
        ({"gpus_per_node": "a100"}, "a type and a number"),
        ({"cpus_per_node": 2, "cluster": {"cpus_per_trial": 4}}, "holds no worker"),
        ({"time": "soon"}, "a limit looks like"),
        ({"partition": "a\ntouch injected"}, "one line"),
        ({"sbatch": ["--mem=1G\ntouch injected"]}, "one line"),
        ({"sbatch": ["mem=1G"]}, "one option of sbatch"),
        ({"sbatch": ["-a1-4"]}, "one job"),
        ({"sbatch": ["--output x"]}, "the log is"),
        ({"out": "a\\b"}, "no backslash"),
        ({"device": "cuda"}, "asks for no GPU"),
        ({"budgt": 3}, 'Did you mean "budget"'),
        ({"objective": abs}, "cannot be given Python objects"),
        ({"objective": "missing.py:loss"}, "Cannot read"),
    ],
)
def test_bad_input_is_refused_before_slurm_is_asked(project, options, message, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ef.InputError, match=message):
        ef.submit_slurm(project.spec, **options)
    assert not Path("runs").exists()


def test_the_data_is_checked_and_cuda_needs_no_gpu_here(project):
    project.use_a_model()
    assert "--gpus-per-node=1" in submit.slurm_script(project.spec, device="cuda", gpus_per_node=1)
    with pytest.raises(ef.InputError, match='Did you mean "sick"'):
        submit.slurm_script(project.spec, target="sik")
    with pytest.raises(ef.InputError, match="Put data in a file"):
        submit.slurm_script(project.spec, data=patients())


@pytest.fixture
def site(monkeypatch):
    """Answers as a site with several clusters gives them. `asked` holds the commands."""
    site = SimpleNamespace(asked=[], state="PENDING")

    def call(*command):
        site.asked.append(command)
        script = Path("project/run/job/batch.sh").absolute()
        return {
            "sinfo": "cpu|90|128|(null)\ngpu|4|24|gpu:v100:4(S:0-1)\ngpu|2|128|gpu:a100:4(S:0),shard:a100:8\n",
            "sbatch": "4711;west\n",
            "squeue": f"CLUSTER: west\n{site.state}|1:00|N/A|0||Priority|{script}\n",
        }.get(command[0], "")

    monkeypatch.setattr(slurm, "call", call)
    return site


@pytest.mark.parametrize(
    ("options", "cpus"),
    [
        ({"gpus_per_node": 2}, 12),
        ({"gpus_per_node": "a100:2"}, 16),
        ({"gpus_per_node": "v100:1", "cluster": {"gpus_per_trial": 0.25, "cpus_per_trial": 2}}, 8),
        ({"gpus_per_node": 2, "cpus_per_node": 3}, 3),
        ({"gpus_per_node": 2, "sbatch": ["--cpus-per-gpu=5"]}, None),
    ],
)
def test_a_gpu_comes_with_its_share_of_the_cores(project, site, options, cpus):
    found = re.findall(r"--cpus-per-task=(\d+)", submit.slurm_script(project.spec, device="cuda", **options))
    assert found == ([str(cpus)] if cpus else [])


def test_a_job_is_followed_on_the_cluster_that_took_it(project, site):
    job = ef.submit_slurm(project.spec, out=project.out)
    assert (job.id, job.status().state) == ("4711", "queued")
    job._stop()
    assert all("--clusters=west" in command for command in site.asked[-2:])


def test_a_worker_killed_for_its_memory_does_not_undo_a_complete_run(project, site):
    job, site.state = ef.submit_slurm(project.spec, out=project.out), "OUT_OF_MEMORY"
    job.files.write_outcome(Status.of_exit(0))
    assert job.status().state == "complete"


def test_without_slurm(project, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ef.InputError, match="no sbatch here"):
        ef.submit_slurm(project.spec, out=project.out)
    with pytest.raises(ef.InputError, match="holds no submitted job"):
        ef.submitted(project.out)


def test_nothing_is_overwritten(project, monkeypatch):
    monkeypatch.setenv("PATH", "")
    ef.run(project.spec, out=project.out, quiet=True)
    with pytest.raises(ef.InputError, match="already holds a run"):
        ef.submit_slurm(project.spec, out=project.out)
    with pytest.raises(ef.InputError, match="seed changed"):
        ef.submit_slurm(project.out, seed=4)
    Path("job").mkdir()
    Path("job/batch.sh").write_text("mine")
    with pytest.raises(ef.InputError, match="would overwrite"):
        ef.submit_slurm(project.spec, out=".")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"address": "ray://127.0.0.1:1"}, "URL of Ray's dashboard"),
        ({"address": "http://me:secret@127.0.0.1:1"}, "no secret"),
        ({"include": ["missing"]}, "There is no"),
        ({"runtime_env": {"working_dir": "."}}, "--include"),
        ({"runtime_env": "missing.yaml"}, "Cannot read"),
    ],
)
def test_bad_input_for_ray(project, options, message):
    with pytest.raises(ef.InputError, match=message) as refusal:
        ef.submit_ray(project.spec, **{"address": NOBODY} | options)
    assert "me:secret" not in str(refusal.value)


def test_a_cluster_that_does_not_answer(project):
    done = cli("submit", "ray", project.spec, "--address", NOBODY, env=os.environ | {"RAY_AUTH_MODE": "disabled"})
    assert done.returncode == 2
    assert f"Failed to connect to Ray at address: {NOBODY}" in done.stderr
    assert not list(Path("runs").iterdir())


def test_an_upload_that_is_too_large_names_its_file(project, monkeypatch):
    monkeypatch.setattr(bundle, "LIMIT", 2**20)
    Path("weights.bin").write_bytes(os.urandom(2**21))
    with pytest.raises(ef.InputError, match=r"weights\.bin does not fit"):
        ef.submit_ray(project.spec, address=NOBODY, include=["weights.bin"])


def test_a_command_travels_with_its_script_and_runs_on_the_copy(project):
    script = "import json, sys, bowl\nprint(json.dumps({'score': bowl.depth(float(sys.argv[1]))}))\n"
    (project.path / "code/train.py").write_text(script)
    command = shlex.join([sys.executable, "code/train.py"]) + " {x}"
    project.spec.write_text(f"command = {command!r}\nbudget = 3\nspace = {{ x = {{ low = 0.0, high = 2.0 }} }}\n")
    expected, order = project.local_trials(), check_request(project.spec, None, {})
    bundle.pack(Path("job.zip"), queued(project, workers=1), order.files(), order.folders())
    with ZipFile("job.zip") as archive:
        archive.extractall("head/work")
    project.path.rename("gone")
    with open("head/job.log", "wb") as log:
        opener = [sys.executable, "-m", bundle.__name__, "one", *submit._work()]
        subprocess.run(opener, cwd="head/work", stdout=log, env=os.environ | {"RAY_ADDRESS": ""}, check=True)
    assert trials_of("head/one") == expected
    bundle.restore_paths(Path("head/one"))
    assert ef.load("head/one").spec["workdir"] == str(project.path)


def test_another_version_on_the_cluster_is_named(project):
    with pytest.raises(ef.InputError, match=rf"0\.0\.1, but the cluster has {ef.__version__}"):
        submit.work(queued(project).folder.path, "0.0.1", None)


def test_a_timeout_counts_all_starts_of_a_job(project):
    space = {"x": ef.Float(-2, 2)}
    ef.run(project.spec, out=project.out, space=space, quiet=True)
    files = queued(project, project.out, budget=10**6, timeout="1h", workers=1)
    files.write_spent(3600)
    submit.work(project.out, ef.__version__, None)
    assert ef.load(project.out).result["stopped"] == "timeout"


def test_a_comparison_is_worked_on_like_a_run(project):
    spec = project.spec.read_text().replace('strategy = { name = "random" }', 'strategies = ["random", "de"]')
    project.spec.write_text(spec + "seeds = 2\n")
    assert project.path / "code/bowl.py" in check_request(project.spec, None, {}).files()
    submit.work(queued(project, workers=1).folder.path, ef.__version__, None)
    submit.work(queued(project, project.out, seeds=3, workers=1).folder.path, ef.__version__, None)
    assert ef.load(project.out).result["runs_done"] == 6
