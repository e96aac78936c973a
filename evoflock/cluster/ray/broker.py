"""The process that talks to Ray for a driver.

Ray takes over its process: signal handlers, environment, one connection. Here it harms nothing of the user's,
starts while the driver works, and is ended as soon as the driver is gone, however that went.
"""

import logging
import os
import shutil
import signal
import sys
import threading
import time
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any

import psutil

from evoflock.cluster.quiet import ray_folder
from evoflock.cluster.ray.messages import Setup
from evoflock.cluster.relay import Printed, relay_output
from evoflock.search.errors import InputError, RunError

LOOK_EVERY_S = 0.5


class Broker:
    def __init__(self, driver: Connection) -> None:
        self.driver, self.parent = driver, os.getppid()
        self.setup: Setup = driver.recv()
        self.inbox: SimpleQueue[Any] = SimpleQueue()
        self.outbox: SimpleQueue[Any] = SimpleQueue()

    def run(self) -> None:
        threading.excepthook = lambda failure: self._fail(failure.exc_value)
        for loop in (self._read, self._write):
            threading.Thread(target=loop, daemon=True).start()
        try:
            self._connect()
            signal.signal(signal.SIGTERM, lambda *_: self._end())
            relay_output(self._show)
            self._serve()
        except Exception as error:
            self._fail(error)
            threading.Event().wait()

    def _show(self, printed: Printed) -> None:
        """Ray prints here what workers print. The pool tells of a lost worker or node in fewer words."""
        if printed.text.strip() and not printed.text.startswith("(raylet"):
            self.outbox.put(printed)

    def _fail(self, error: BaseException | None) -> None:
        ours = isinstance(error, InputError | RunError)
        self.outbox.put(error if ours else RunError(f"Ray failed.\n{''.join(traceback.format_exception(error))}"))

    def _connect(self) -> None:
        import ray

        setup = self.setup
        if setup.folder:
            cpus = setup.limit * setup.settings.cpus_per_trial
            options: dict[str, Any] = {
                "num_cpus": cpus,
                "num_gpus": 0,
                "_temp_dir": str(ray_folder(setup.folder)),
            }
            ray.init("local", include_dashboard=False, logging_level=logging.ERROR, **options)
            return
        try:
            ray.init(setup.address, logging_level=logging.ERROR)
        except (ConnectionError, RuntimeError, ValueError) as error:
            raise InputError(f"Cannot join the Ray cluster at {setup.address}: {error}") from None

    def _serve(self) -> None:
        from evoflock.cluster.ray.pool import Pool

        pool = Pool(self.setup, self.outbox.put)

        def relay() -> None:
            while True:
                pool.take(self.inbox.get())

        threading.Thread(target=relay, daemon=True).start()
        while True:
            pool.top_up()
            time.sleep(LOOK_EVERY_S)

    def _read(self) -> None:
        with suppress(EOFError, OSError):
            # A process that the driver forked keeps the connection open after the driver's death.
            while os.getppid() == self.parent:
                if self.driver.poll(LOOK_EVERY_S):
                    if (message := self.driver.recv()) is None:
                        break
                    self.inbox.put(message)
        self._end()

    def _write(self) -> None:
        with suppress(OSError):
            while True:
                self.driver.send(self.outbox.get())

    def _end(self) -> None:
        """Kill all that this process started. On another's cluster, Ray ends the actors when their owner is gone."""
        # What Ray prints as it dies is no news.
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        started = psutil.Process().children(recursive=True)
        for process in started:
            with suppress(psutil.Error):
                process.kill()
        if self.setup.folder:
            psutil.wait_procs(psutil.Process().children(), timeout=5)
            shutil.rmtree(self.setup.folder, ignore_errors=True)
        # The broker leads its own group, which also holds any process started a moment ago.
        os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    os.set_inheritable(int(sys.argv[1]), False)
    Broker(Connection(int(sys.argv[1]))).run()
