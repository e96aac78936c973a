"""The KubeRay example: its parts fit each other, and its entry point starts a run and goes on with it."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import yaml

import evoflock as ef
from evoflock.cluster import quiet
from tests import support

EXAMPLE = Path(__file__).parents[1] / "examples" / "kuberay" / "rayjob.yaml"
CLAIM, FILES, JOB = yaml.safe_load_all(EXAMPLE.read_text())
CLUSTER = JOB["spec"]["rayClusterSpec"]
HEAD = CLUSTER["headGroupSpec"]
[WORKERS] = CLUSTER["workerGroupSpecs"]


def container(group):
    [only] = group["template"]["spec"]["containers"]
    return only


def mount_path(kind, key, name):
    """Where the head sees the claim or the ConfigMap of this name."""
    [volume] = [each["name"] for each in HEAD["template"]["spec"]["volumes"] if each.get(kind) == {key: name}]
    [path] = [each["mountPath"] for each in container(HEAD)["volumeMounts"] if each["name"] == volume]
    return path


def test_every_node_is_silent_and_wants_a_token():
    assert CLUSTER["authOptions"] == {"mode": "token"}
    for group in (HEAD, WORKERS):
        assert {each["name"]: each["value"] for each in container(group)["env"]} == quiet.SILENT


def test_a_run_and_a_retry_have_one_worker_for_each_gpu_and_none_on_the_head():
    gpus = WORKERS["replicas"] * int(container(WORKERS)["resources"]["limits"]["nvidia.com/gpu"])
    commands = re.findall(r"evoflock (\w+) \S+ --address auto --workers (\d+)", FILES["data"]["start.sh"])
    assert dict(commands) == {"run": str(gpus), "resume": str(gpus)}
    assert JOB["spec"]["backoffLimit"] > 0
    assert HEAD["rayStartParams"]["num-cpus"] == "0"
    assert container(HEAD)["image"] == container(WORKERS)["image"]


def test_the_entry_point_starts_a_run_and_a_retry_goes_on_with_it(tmp_path):
    runs = mount_path("persistentVolumeClaim", "claimName", CLAIM["metadata"]["name"])
    files = mount_path("configMap", "name", FILES["metadata"]["name"])

    def here(text):
        return text.replace(runs, "claim").replace(files, "files")

    for folder in ("files", "bin"):
        Path(folder).mkdir()
    Path("bin/evoflock").write_text(f'#!/bin/sh\nexec {shlex.join(support.COMMAND)} "$@"\n')
    Path("bin/evoflock").chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    spec = FILES["data"]["spec.toml"].replace('"cuda"', '"cpu"')
    Path("files/spec.toml").write_text(f"{spec}\n[training]\nfolds = 2\nepochs = 2\nfinalists = 1\n")

    def attempt(budget):
        script = re.sub(r"--address auto --workers \d+", f"--workers 1 --budget {budget}", FILES["data"]["start.sh"])
        assert "--address" not in script
        Path("files/start.sh").write_text(here(script))
        command = shlex.split(here(JOB["spec"]["entrypoint"]))
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return ef.load("claim/search").trials

    first, second = attempt(2), attempt(3)
    assert (len(first), len(second)) == (2, 3)
    # Trials that had been run again would have other timings.
    assert second["seconds"][:2].tolist() == first["seconds"].tolist()
