"""Jobs on a real Ray head, which wants a token and listens on loopback only."""

import os
from pathlib import Path

import pytest

import evoflock as ef
from evoflock.cluster import quiet
from tests.cluster.jobs.head import running_head
from tests.cluster.jobs.project import AWKWARD, Project
from tests.support import cli, patients, trials_of, wait_until


@pytest.fixture(scope="module")
def head():
    with running_head() as head:
        yield head


def test_a_model_run_comes_back_whole_and_only_its_data_is_shipped(head):
    project = Project(AWKWARD).use_a_model()
    Path(".gitignore").write_text("*.csv\n")
    for junk in (".git/objects", "data/private.csv"):
        Path(junk).parent.mkdir(exist_ok=True)
        with open(junk, "wb") as file:
            file.truncate(300 * 2**20)
    done = head.cli("submit", "ray", project.spec, "--address", head.url, "--out", project.out)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "4/4 evaluations" in done.stdout
    assert trials_of(project.out) == project.local_trials()
    run, local = ef.load(project.out), ef.load(project.path / "local")
    assert run.model.predict(patients(5)).equals(local.model.predict(patients(5)))
    assert Path(run.spec["data"]["path"]).samefile("data/patients.csv")
    assert not [file for file in head.folder.rglob("*") if file.name in ("private.csv", "injected")]
    token = head.token.read_bytes()
    assert not any(token in file.read_bytes() for file in project.out.rglob("*") if file.is_file())


def test_a_cancelled_job_comes_back_and_goes_on_when_submitted_again(head):
    project = Project("project")
    Path("ray.yaml").write_text("env_vars: {IN_JOB: '1'}\n")
    where = ("--address", head.url, "--out", project.out)
    sent = head.cli("submit", "ray", project.spec, *where, "--runtime-env", "ray.yaml", "--no-wait")
    assert sent.returncode == 0, sent.stderr
    # The job must live on what was shipped.
    (project.path / "code").rename("aside")
    job = ef.submitted(project.out)
    journal = head.folder / "session_latest/logs" / job.id / "journal.jsonl"
    wait_until(lambda: journal.exists() and b'"scored"' in journal.read_bytes())
    assert f"Ray job {job.id}: running" in head.cli("status", project.out).stdout
    assert "cancelled" in head.cli("cancel", project.out).stdout
    assert 0 < project.evaluations() < 24
    assert "Run folder" in job.logs()

    Path("aside").rename(project.path / "code")
    again = head.cli("submit", "ray", project.out, *where)
    assert again.returncode == 0, again.stdout + again.stderr
    assert trials_of(project.out) == project.local_trials()


def test_a_job_that_cannot_start_says_why_and_spares_work_done_meanwhile(head):
    project = Project("project")
    where = ("--address", head.url, "--out", project.out)
    wrong = os.environ | {"RAY_AUTH_TOKEN_PATH": str(quiet.write_token(Path("token").absolute()))}
    assert "no valid token" in cli("submit", "ray", project.spec, *where, env=wrong).stderr
    assert head.cli("submit", "ray", project.spec, *where, "--python", "/no/python", "--no-wait").returncode == 0
    ef.run(project.spec, out=project.out, quiet=True)
    assert "evoflock is not installed on the cluster" in head.cli("logs", project.out, "--follow").stdout
    status = ef.submitted(project.out).status()
    assert (status.state, status.code) == ("failed", 2)
    assert project.evaluations() == 24
