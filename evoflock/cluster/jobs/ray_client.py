"""Ray's client for its Jobs API, with plain errors and a way to download a job's files."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ray.exceptions import AuthenticationError
from ray.job_submission import JobSubmissionClient

from evoflock.search.errors import RunError

CONNECT_S, ANSWER_S = 10, 120
OVERRIDES = ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS")
"""Ray prefers these variables to the address that it is given."""


class Client(JobSubmissionClient):
    def _do_request(self, method: str, endpoint: str, **options: Any) -> Any:
        return super()._do_request(method, endpoint, timeout=(CONNECT_S, ANSWER_S), **options)

    def _get(self, endpoint: str, **query: Any) -> Any:
        response = self._do_request("GET", endpoint, params=query, stream=True)
        if not response.ok:
            self._raise_error(response)
        return response

    def nodes(self) -> list[tuple[float, float]]:
        """The cores and GPUs of each that is alive."""
        found = self._get("/api/v0/nodes", limit=10_000).json()["data"]["result"]["result"]
        totals = [node["resources_total"] for node in found if node["state"] == "ALIVE"]
        return [(total.get("CPU", 0), total.get("GPU", 0)) for total in totals]

    def download(self, node: str, folder: str, target: Path) -> None:
        """Copy a folder out of a node's log folder. Ray's own `get_log` cannot be given a URL."""
        groups = self._get("/api/v0/logs", node_id=node, glob=f"{folder}/**/*").json()["data"]["result"]
        for name in (name for group in groups.values() for name in group if not name.endswith("/")):
            inside = Path(name).relative_to(folder)
            # This leaves out locks and half-written files, and any path that climbs out.
            if not any(part.startswith(".") for part in inside.parts):
                (target / inside).parent.mkdir(parents=True, exist_ok=True)
                with (target / inside).open("wb") as file:
                    file.writelines(
                        self._get("/api/v0/logs/file", node_id=node, filename=name, lines=-1).iter_content(2**20)
                    )


@contextmanager
def connected(address: str) -> Iterator[Client]:
    logging.getLogger("ray.dashboard.modules.dashboard_sdk").setLevel(logging.WARNING)
    try:
        hidden = {name: os.environ.pop(name) for name in OVERRIDES if name in os.environ}
        try:
            client = Client(address)
        finally:
            os.environ.update(hidden)
        yield client
    except AuthenticationError:
        raise RunError(
            f"There is no valid token for {address}. Set RAY_AUTH_TOKEN_PATH to a file that holds the cluster's token, "
            "or RAY_AUTH_MODE=disabled if the cluster has none."
        ) from None
    except RunError:
        raise
    except (OSError, RuntimeError) as error:
        raise RunError(f"Ray's Jobs API at {address} (the dashboard, usually on port 8265) failed: {error}") from None
