"""Jobs on a real Slurm cluster of two nodes with two CPUs each, which SLURM_CONF must name."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest

import evoflock as ef
from evoflock.cluster.jobs import slurm
from tests.cluster.jobs.project import AWKWARD, Project
from tests.cluster.jobs.slurm_jobs import start_again, until
from tests.support import cli, trials_of

pytestmark = [
    pytest.mark.slurm,
    pytest.mark.skipif(not (os.environ.get("SLURM_CONF") and shutil.which("sbatch")), reason="no Slurm cluster"),
]
IN_JOB = "export IN_JOB=1"


@pytest.fixture(scope="module")
def submit():
    jobs = []

    def submit(project, spec=None, **options):
        jobs.append(ef.submit_slurm(spec or project.spec, out=project.out, setup=[IN_JOB], **options))
        return jobs[-1]

    yield submit
    for job in jobs:
        subprocess.run(["scancel", job.id], capture_output=True, check=False)


@pytest.fixture(scope="module", autouse=True)
def timed(submit, tmp_path_factory):
    """Slurm's shortest limit is a minute, which passes while the first tests run.

    Its Python lacks Slurm's commands, as in a container.
    """
    project = Project(tmp_path_factory.mktemp("timed"))
    (python := project.path / "python").write_text(f'#!/bin/sh\nPATH=/nowhere exec {sys.executable} "$@"\n')
    python.chmod(0o700)
    return project, submit(project, time=1, python=python)


def processes_of(job):
    found = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            names = process.environ()
            if (names.get("SLURM_JOB_ID"), names.get("SLURM_CONF")) == (job.id, os.environ["SLURM_CONF"]):
                found |= {process, *process.children(recursive=True)}
    return found


def test_cancel_leaves_no_process_and_a_run_that_resumes(submit):
    project = Project("project")
    job = submit(project, nodes=2)
    until(job, lambda: len(project.hosts()) == 2 and job.files.progress())
    processes = processes_of(job)
    assert sum(process.name() == "raylet" for process in processes) == 2
    token_files = {Path(p.environ()["RAY_AUTH_TOKEN_PATH"]) for p in processes if p.name() == "raylet"}
    (token,) = {file.read_text() for file in token_files}
    assert [file.stat().st_mode & 0o777 for file in token_files] == [0o600, 0o600]
    assert [file.parent.stat().st_mode & 0o777 for file in token_files] == [0o700, 0o700]
    assert not any(token in " ".join(process.cmdline()) for process in processes if process.is_running())
    with pytest.raises(ef.InputError, match="in use by"):
        ef.submit_slurm(project.out)
    assert job.status().state == "running"

    cancelled = cli("cancel", project.out)
    assert f"Slurm job {job.id}: cancelled" in cancelled.stdout, cancelled.stderr
    assert not [process for process in processes | processes_of(job) if process.is_running()]
    assert not any(file.parent.exists() for file in token_files)
    assert not any(token.encode() in file.read_bytes() for file in project.out.rglob("*") if file.is_file())
    assert ef.load(project.out).status == "interrupted"
    ef.resume(project.out, workers=1, quiet=True)
    assert trials_of(project.out) == project.local_trials()


def test_a_job_cut_short_by_its_time_limit_requeues_and_finishes(timed):
    project, job = timed
    until(job, lambda: "requeued 1 time" in job.status().detail)
    before = pd.read_csv(project.out / "trials.csv")
    assert 0 < len(before) < 24
    project.open_gate()
    start_again(job)
    assert job.wait().state == "complete", job.logs()
    assert trials_of(project.out) == project.local_trials()
    assert pd.read_csv(project.out / "trials.csv").head(len(before)).equals(before)
    assert job.logs().count(f"Slurm job {job.id} starts") == 2


def test_two_jobs_share_both_nodes_and_match_local_runs(submit):
    slow, quick = Project("slow"), Project(AWKWARD).use_a_model()
    job = submit(slow, nodes=2, cpus_per_node=1)
    done = cli("submit", "slurm", quick.spec, "--out", quick.out, "--nodes=2", "--cpus-per-node=1", "--wait")
    assert done.returncode == 0, done.stdout + done.stderr
    assert not list(Path().rglob("injected"))
    assert trials_of(quick.out) == quick.local_trials()
    assert ef.load(quick.out).result["test"] == ef.load(quick.path / "local").result["test"]

    until(job, lambda: len(slow.hosts()) == 2)
    slow.open_gate()
    assert job.wait().state == "complete", job.logs()
    workers = set(pd.read_csv(slow.out / "trials.csv")["worker"])
    assert sorted(worker.partition(":")[0] for worker in workers) == sorted(slow.hosts())
    assert trials_of(slow.out) == slow.local_trials()


def test_a_preempted_job_goes_on_and_its_folder_can_be_submitted_again(submit):
    project = Project("project")
    job = submit(project)
    until(job, job.files.progress)
    slurm.call("scancel", "--batch", "--signal=TERM", job.id)  # A notice, which the job must act on.
    start_again(job)
    until(job, lambda: job.logs().count("Run folder") == 2)
    slurm.call("scontrol", "requeue", job.id)  # Slurm's own doing.
    start_again(job)
    project.open_gate()
    assert job.wait().state == "complete", job.logs()
    assert job.logs().count("goes back in the queue") == 1
    assert submit(project, project.out, budget=30).wait().state == "complete"
    assert trials_of(project.out) == project.local_trials(budget=30)
    assert f"Slurm job {job.id} starts" in (project.out / "job/log-1.txt").read_text()


@pytest.mark.skipif(not os.environ.get("GPUS"), reason="the cluster has no GPUs")
@pytest.mark.parametrize(
    ("options", "each_node"),
    [
        ({"gpus_per_node": "a100:2"}, ["0", "1"]),
        ({"gpus_per_node": 1, "cpus_per_node": 2, "cluster": {"gpus_per_trial": 0.5}}, ["0", "0"]),
        ({"cpus_per_node": 2, "sbatch": ["--gpus=4"], "cluster": {"gpus_per_trial": 2}}, ["0,1"]),
    ],
    ids=["one each", "a half each", "two each"],
)
def test_every_gpu_of_both_nodes_has_its_workers(submit, options, each_node):
    project = Project("project")
    job = submit(project, nodes=2, device="cuda", **options)
    until(job, lambda: project.workers_on("n1") == project.workers_on("n2") == each_node)
    project.open_gate()
    assert job.wait().state == "complete", job.logs()
    assert trials_of(project.out) == project.local_trials()


def test_a_failed_run_gives_its_exit_code_and_its_error():
    project = Project("project")
    (project.path / "code/bowl.py").write_text("def depth(x):\n    raise ValueError('no bowl')\n")
    assert cli("submit", "slurm", project.spec, "--out", project.out, "--wait").returncode == 1
    assert "no bowl" in cli("logs", project.out).stdout
    status = json.loads(cli("status", project.out, "--json").stdout)
    assert (status["state"], status["code"]) == ("failed", 1)
    assert "ExitCode=1:0" in slurm.call("scontrol", "show", "job", status["id"])


def test_a_queued_job_keeps_its_folder_and_its_options_stay_text(submit, monkeypatch):
    project, comment = Project(AWKWARD), AWKWARD + r" \n"
    with pytest.raises(ef.InputError, match="nvalid partition"):
        submit(project, partition="nowhere")
    monkeypatch.setenv("SBATCH_TIMELIMIT", "7")
    monkeypatch.setenv("SQUEUE_PARTITION", "nowhere")
    job = submit(project, time="1h30m", sbatch=["--hold", f"--comment {comment}"])
    assert job.status().state == "queued"
    assert "TimeLimit=01:30:00" in slurm.call("scontrol", "show", "job", job.id)
    with pytest.raises(ef.InputError, match=f"belongs to Slurm job {job.id}, which is queued"):
        submit(project)
    assert job.cancel().state == "cancelled"

    by_hand = slurm.call("sbatch", "--parsable", str(job.files.script)).strip()
    described = slurm.call("scontrol", "show", "job", by_hand)
    slurm.call("scancel", by_hand)
    assert f"Comment={comment} \n" in described


def test_a_failing_set_up_line_ends_the_job():
    project = Project("project")
    job = ef.submit_slurm(project.spec, out=project.out, setup="modulex load cuda")
    assert job.wait().state == "failed"
    assert "modulex: command not found" in job.logs()
