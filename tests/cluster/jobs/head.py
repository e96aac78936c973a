"""A real Ray head with a dashboard, which wants a token."""

import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil

from evoflock.cluster import quiet
from tests.support import cli, wait_until


def free_ports(count):
    probes = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [probe.getsockname()[1] for probe in probes]
    for probe in probes:
        probe.close()
    return ports


def kill_with_children(parent):
    for process in [parent, *parent.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    parent.wait()


class Head:
    def __init__(self, folder, host, cpus):
        self.folder, self.token = quiet.ray_folder(folder), quiet.write_token(folder / "token")
        dashboard, agent, client = free_ports(3)
        self.url = f"http://127.0.0.1:{dashboard}"
        options = (
            f"--head --block --no-monitor --num-cpus={cpus} --port=0 --min-worker-port=0 --max-worker-port=0 "
            f"--dashboard-port={dashboard} --dashboard-agent-listen-port={agent} --ray-client-server-port={client} "
            f"--node-ip-address={host} --object-store-memory=100000000 --temp-dir={self.folder}"
        )
        environment = quiet.environment(folder, self.token) | {"DASHBOARD_METRIC_PORT": "0"}
        self.process = psutil.Popen(
            [sys.executable, "-m", "ray.scripts.scripts", "start", *options.split()],
            env=environment | (quiet.LOOPBACK if host == "127.0.0.1" else {}),
            stdout=subprocess.DEVNULL,
        )

    @property
    def address(self):
        file = self.folder / "ray_current_cluster"
        return file.read_text().strip() if file.exists() else None

    @property
    def environment(self):
        """RAY_ADDRESS must not win over --address."""
        names = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN_PATH": str(self.token), "RAY_ADDRESS": "http://127.0.0.1:1"}
        return os.environ | names

    def cli(self, *arguments, **options):
        """In a process of its own, because Ray reads a token once."""
        return cli(*arguments, env=self.environment, **options)


@contextmanager
def running_head(host="127.0.0.1", cpus=1):
    head = Head(quiet.private_folder(), host, cpus)
    try:
        wait_until(lambda: head.address or head.process.poll() is not None)
        assert head.process.poll() is None
        yield head
    finally:
        kill_with_children(head.process)
        shutil.rmtree(head.token.parent, ignore_errors=True)
