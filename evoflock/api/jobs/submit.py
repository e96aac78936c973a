"""Sending a run or a comparison to a cluster, and what the job does there."""

import json
import shutil
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import evoflock
from evoflock.api.jobs.request import JobRequest, NodesFor, Source, check_request, run_request
from evoflock.cluster.jobs import ray_jobs, slurm
from evoflock.cluster.jobs.batch import SlurmSettings
from evoflock.cluster.jobs.files import JobFiles
from evoflock.cluster.jobs.submitted import Submitted
from evoflock.cluster.settings import MAX_WORKERS, ClusterSettings, Node
from evoflock.search.errors import InputError, RunError

Paths = Sequence[str | Path]


def submitted(path: str | Path) -> Submitted:
    """The job of a run folder, with its `status()`, `logs()`, `wait()` and `cancel()`."""
    files = JobFiles(path)
    if not files.record.is_file():
        hint = " Use `evoflock show` for a run that was started by hand." if files.folder.holds_run() else ""
        raise InputError(f"{files.folder.path} holds no submitted job.{hint}")
    record = json.loads(files.record.read_bytes())
    return (slurm.SlurmJob if record["scheduler"] == "Slurm" else ray_jobs.RayJob)(files, record)


def _check_idle(files: JobFiles) -> None:
    if owner := files.folder.owner():
        raise InputError(f"{files.folder.path} is in use by {owner}.")
    if files.record.exists():
        job = submitted(files.folder.path)
        try:
            status = job.status()
        except RunError as error:
            raise InputError(f"{error}\nIf {job} is gone for good, delete {files.record}.") from None
        if not status.ended:
            raise InputError(f"{job.path} belongs to {job}, which is {status.state}. Cancel it, or use another --out.")


def _idle_request(spec: Source, out: str | Path | None, keywords: Mapping[str, Any], nodes_for: NodesFor) -> JobRequest:
    for path in (out, spec):
        if isinstance(path, str | Path) and Path(path).expanduser().is_dir():
            _check_idle(JobFiles(path))
    request = check_request(spec, out, keywords, nodes_for)
    for remark in request.remarks:
        print(remark, file=sys.stderr)
    return request


@contextmanager
def _submitting(request: JobRequest) -> Iterator[JobFiles]:
    from evoflock.api.running.launch import new_folder

    files = JobFiles(request.folder or new_folder())
    try:
        with files.locked():
            _check_idle(files)
            files.begin(request.toml)
            yield files
    except InputError:
        if request.folder is None:
            shutil.rmtree(files.folder.path)
        raise


def _work() -> list[str]:
    return ["-P", "-m", "evoflock", "submit", "work", "--release", evoflock.__version__]


def _for_slurm(spec: Source, out: str | Path | None, keywords: dict[str, Any]) -> tuple[JobRequest, SlurmSettings]:
    given = {name: keywords.pop(name) for name in SlurmSettings.model_fields if name in keywords}
    asked = SlurmSettings.parse({name: value for name, value in given.items() if value is not None})
    asked.options(JobFiles(out or "run"))

    def with_cores(cluster: ClusterSettings) -> SlurmSettings:
        workers = cluster.fitting("cuda", MAX_WORKERS * cluster.cpus_per_trial, asked.gpu_count)
        return slurm.with_cores_for_gpus(asked, max(1, workers) * cluster.cpus_per_trial)

    request = _idle_request(spec, out, keywords, lambda cluster: with_cores(cluster).known_nodes())
    sample = request.samples[0]
    if request.device == "cuda" and not asked.may_get_gpus:
        raise InputError("The device is cuda, but the job asks for no GPU. Give --gpus-per-node.")
    allocation = with_cores(sample.cluster)
    for node in allocation.known_nodes()[:1]:
        device = "cuda" if request.device == "cuda" and node.gpus else "cpu"
        if not sample.cluster.fitting(device, *node):
            raise InputError(
                f"A node with {node.cpus:g} core(s) and {node.gpus:g} GPU(s) holds no worker. Ask for more, "
                "or lower cluster.cpus_per_trial or cluster.gpus_per_trial."
            )
    return request, allocation


def slurm_script(spec: Source, *, out: str | Path | None = None, **settings: Any) -> str:
    """Check what `submit_slurm` would, and give its batch script. Nothing is written or queued."""
    request, allocation = _for_slurm(spec, out, settings)
    return allocation.script(JobFiles(request.folder or time.strftime("runs/%Y%m%d-%H%M%S")), _work())


def submit_slurm(spec: Source, *, out: str | Path | None = None, **settings: Any) -> Submitted:
    """Check a run or a comparison, queue it, and return at once.

    `spec` is a TOML file, a dict, or a run folder to go on with. `nodes`, `cpus_per_node`, `gpus_per_node`, `time`,
    `partition` and `account` describe the allocation, `sbatch` lists other options for sbatch, `setup` lists shell
    lines to run first, and `python` is the nodes' interpreter. Other keywords override the spec, as in `run`.
    """
    request, allocation = _for_slurm(spec, out, settings)
    with _submitting(request) as files:
        slurm.submit(files, allocation, _work())
    return submitted(files.folder.path)


def submit_ray(
    spec: Source,
    *,
    address: str,
    out: str | Path | None = None,
    include: Paths = (),
    on_cluster: Paths = (),
    runtime_env: Mapping[str, Any] | str | Path | None = None,
    python: str | None = None,
    **settings: Any,
) -> Submitted:
    """Check a run or a comparison, send it to the Ray dashboard at `address`, and return at once.

    The job's `wait()` or `status()` brings the run folder back. The data and code that the spec names are shipped,
    with `include` and without `on_cluster`. `runtime_env` is Ray's, as a dict or a YAML file.
    """
    url, environment = ray_jobs.checked_url(address), ray_jobs.checked_environment(runtime_env or {})
    extra, kept = (ray_jobs.checked_paths(paths) for paths in (include, on_cluster))
    request = _idle_request(spec, out, settings, lambda _: [Node(*each) for each in ray_jobs.nodes_at(url)])
    needed = [path for path in (*request.files(), *extra) if not any(map(path.is_relative_to, kept))]
    with _submitting(request) as files:
        ray_jobs.submit(files, url, _work(), needed, request.folders(), environment, python)
    return submitted(files.folder.path)


def work(path: str | Path, release: str, address: str | None) -> None:
    """Start the folder's work, or go on with it."""
    if release != evoflock.__version__:
        raise InputError(
            f"This job was submitted with evoflock {release}, but the cluster has {evoflock.__version__}. "
            "Install one version on both."
        )
    files, began = JobFiles(path), time.monotonic()
    spent = float(files.spent.read_text()) if files.spent.exists() else 0.0
    try:
        run_request(files, address, spent)
    finally:
        files.write_spent(spent + time.monotonic() - began)
