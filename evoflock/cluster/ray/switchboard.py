"""Carries the questions of running tasks to the broker, which no worker can call, and the answers back."""

import asyncio
from collections.abc import Callable
from itertools import count
from threading import Thread
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from evoflock.cluster.ray.messages import ListenerCall, ListenerReply
from evoflock.cluster.settings import MAX_WORKERS


class Switchboard:
    def __init__(self) -> None:
        self._questions: asyncio.Queue[ListenerCall] = asyncio.Queue()
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self._tickets = count()

    async def ask(self, number: int, message: Any) -> Any:
        ticket = next(self._tickets)
        self._waiting[ticket] = answer = asyncio.get_running_loop().create_future()
        self._questions.put_nowait(ListenerCall(number, ticket, message))
        return await answer

    async def next_question(self) -> ListenerCall:
        return await self._questions.get()

    async def answer(self, answer: ListenerReply) -> None:
        self._waiting.pop(answer.ticket).set_result(answer.message)


def open_switchboard(send: Callable[[ListenerCall], None]) -> Any:
    """Start it on the broker's own node, which the run does not outlive anyway."""
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    kind: Any = ray.remote(Switchboard)
    actor = kind.options(num_cpus=0, max_concurrency=2 * MAX_WORKERS, scheduling_strategy=here).remote()

    def listen() -> None:
        while True:
            send(ray.get(actor.next_question.remote()))

    Thread(target=listen, daemon=True).start()
    return actor
