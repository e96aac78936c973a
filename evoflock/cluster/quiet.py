"""The environment in which Ray contacts nothing and admits only those who hold its token.

Ray documents few of these switches, so its version is bounded and a test watches every process.
"""

import os
import secrets
import tempfile
from pathlib import Path

SILENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # A head reports even that statistics are off, unless it has nowhere to report to.
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
"""For every Ray process, whoever started the cluster."""
LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
"""For a cluster of one machine. Without it Ray rewrites 127.0.0.1 to the machine's network address."""
REAL_HOME = "EVOFLOCK_HOME"
"""The variable from which workers get the user's own HOME back."""
_OF_ANOTHER_CLUSTER = ("RAY_ADDRESS", "RAY_AUTH_TOKEN", "RAY_JOB_CONFIG_JSON_ENV_VAR", "RAY_REDIS_ADDRESS")
MAX_FOLDER_BYTES = 36
"""Ray puts Unix sockets deep below its folder, and their paths are limited."""


def private_folder() -> Path:
    """A new folder that only this user can read, with a path short enough for Ray."""
    short = len(os.fsencode(tempfile.gettempdir())) + len("/evoflock-12345678/ray") <= MAX_FOLDER_BYTES
    return Path(tempfile.mkdtemp(prefix="evoflock-", dir=None if short else "/tmp"))


def ray_folder(private: Path) -> Path:
    """For Ray's own files. Ray opens its folder to all users, so that must lie inside a private one."""
    return private / "ray"


def write_token(path: Path) -> Path:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        file.write(secrets.token_hex(32))
    return path


def environment(home: Path, token: Path) -> dict[str, str]:
    """The whole environment for a Ray that we start. `home` is a private folder, which becomes its HOME."""
    # Without this file in its HOME, a head asks cloud metadata addresses where it is.
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    inherited = {name: value for name, value in os.environ.items() if name not in _OF_ANOTHER_CLUSTER}
    return (
        {REAL_HOME: str(Path.home()), "PYTHONUSERBASE": str(Path.home() / ".local")}
        | inherited
        | SILENT
        | {"HOME": str(home), "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN_PATH": str(token)}
    )
