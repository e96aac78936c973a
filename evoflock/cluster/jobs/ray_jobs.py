"""Sends a job to a running Ray cluster, and brings its run folder back."""

import shlex
import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml

from evoflock.cluster.jobs import bundle
from evoflock.cluster.jobs.files import INTERRUPTED, JOB, JobFiles, Status
from evoflock.cluster.jobs.submitted import Submitted
from evoflock.search.errors import InputError, RunError
from evoflock.search.store.folder import JOURNAL, write_whole

SAVE_S = 30
"""How long a stopped job has to save. Ray's default is 3 s."""


def checked_url(address: str) -> str:
    try:
        parts = urlsplit(address.strip() if "://" in address else f"http://{address.strip()}")
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if "@" in address or "?" in address:
        raise InputError("--address is kept in the run folder, so it may hold no secret. Use RAY_AUTH_TOKEN_PATH.")
    if not valid:
        raise InputError(f'--address is the URL of Ray\'s dashboard, such as http://head:8265, but it is "{address}".')
    return parts._replace(fragment="").geturl().rstrip("/")


def checked_environment(given: Mapping[str, Any] | str | Path) -> Mapping[str, Any]:
    try:
        environment = given if isinstance(given, Mapping) else yaml.safe_load(Path(given).expanduser().read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"Cannot read the runtime environment {given}: {error}") from None
    if not isinstance(environment, Mapping) or not isinstance(environment.get("env_vars", {}), Mapping):
        raise InputError("A runtime environment is a table, such as {pip: [evoflock], env_vars: {NAME: value}}.")
    if "working_dir" in environment:
        raise InputError("evoflock sets the job's working_dir itself. Add files to it with --include.")
    return environment


def checked_paths(given: Iterable[str | Path] | str | Path) -> list[Path]:
    paths = [Path(path).expanduser().absolute() for path in ([given] if isinstance(given, str | Path) else given)]
    for path in paths:
        if not path.exists():
            raise InputError(f"There is no {path}.")
    return paths


def _connected(address: str) -> Any:
    from evoflock.cluster.jobs.ray_client import connected

    return connected(address)


class RayJob(Submitted):
    def status(self) -> Status:
        if outcome := self.files.outcome():
            return outcome
        with _connected(self.record["address"]) as client:
            job = client.get_job_info(self.id)
            if not job.status.is_terminal():
                return Status("queued" if job.status == "PENDING" else "running", f"at {self.record['address']}")
            with self.files.locked():
                return self.files.outcome() or self.files.write_outcome(self._bring_back(client, job))

    def _bring_back(self, client: Any, job: Any) -> Status:
        code = INTERRUPTED if job.status == "STOPPED" else job.driver_exit_code
        # Without an exit code the job never began, or lost its node, and only Ray's message says why.
        status = Status("failed", job.message, 1) if code is None else Status.of_exit(code if code >= 0 else 128 - code)
        if job.driver_node_id is None:
            return status
        downloaded = self.files.path / self.id
        client.download(job.driver_node_id, self.id, downloaded)
        shutil.rmtree(downloaded / JOB, ignore_errors=True)
        bundle.restore_paths(downloaded)
        write_whole(self.files.log, client.get_job_logs(self.id).encode())
        if self.files.folder.owner() or self.files.progress() != self.record["progress"]:
            return status._replace(detail=f"this folder was worked on meanwhile, so the job's is kept in {downloaded}")
        # A journal says what else exists, so journals move last.
        for file in sorted(bundle.visible_files(downloaded), key=lambda file: (file.name == JOURNAL, -len(file.parts))):
            target = self.path / file.relative_to(downloaded)
            target.parent.mkdir(parents=True, exist_ok=True)
            file.replace(target)
        shutil.rmtree(downloaded, ignore_errors=True)
        return status

    def _read_log(self, start: int) -> bytes:
        if self.files.outcome():
            return self.files.read_log(start)
        with _connected(self.record["address"]) as client:
            return str(client.get_job_logs(self.id)).encode()[start:]

    def _stop(self) -> None:
        with _connected(self.record["address"]) as client:
            client.stop_job(self.id)


def _entry_point(job: str, work: Sequence[str], python: str | None) -> str:
    """A head that was started from an inactive environment has another `python`, so this machine's is tried too."""
    pythons = shlex.join([python] if python else ["python", sys.executable])
    start = shlex.join(["-P", "-m", bundle.__name__, job, *work])
    missing = shlex.quote(
        "Error: evoflock is not installed on the cluster. Install it on every node, or give --python."
    )
    return (
        f'for python in {pythons}; do "$python" -c "import evoflock" 2>/dev/null && exec "$python" {start}; done; '
        f"echo {missing}; exit 2"
    )


def submit(
    files: JobFiles,
    address: str,
    work: Sequence[str],
    needed: Iterable[Path],
    folders: Iterable[Path],
    runtime_env: Mapping[str, Any],
    python: str | None,
) -> None:
    job = f"evoflock-{uuid.uuid4().hex[:12]}"
    variables = {"RAY_JOB_STOP_WAIT_TIME_S": str(SAVE_S), **runtime_env.get("env_vars", {})}
    with tempfile.TemporaryDirectory() as scratch:
        # An archive, because from a folder Ray silently drops what .gitignore names.
        archive = Path(scratch, "job.zip")
        bundle.pack(archive, files, needed, folders)
        environment = {**runtime_env, "working_dir": str(archive), "env_vars": variables}
        try:
            with _connected(address) as client:
                client.submit_job(
                    entrypoint=_entry_point(job, work, python), submission_id=job, runtime_env=environment
                )
        except (RunError, TypeError, ValueError) as error:
            raise InputError(str(error)) from None
    files.write_record(scheduler="Ray", id=job, address=address, progress=files.progress())


def nodes_at(address: str) -> list[tuple[float, float]]:
    """The cores and GPUs of each, or nothing if the dashboard does not say."""
    with suppress(RunError), _connected(address) as client:
        return list(client.nodes())
    return []
