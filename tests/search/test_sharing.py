"""What the workers of one node hold once."""

import os
from contextlib import closing

import numpy as np
import psutil

from evoflock.cluster.local.processes import Processes
from evoflock.search.executor import Task, gather
from evoflock.search.loop.drive import drive
from evoflock.search.sharing import once_a_node
from tests import support
from tests.cluster.running import outcome

NUMBERS = 10_000_000


class Table:
    def __init__(self):
        self.numbers = np.arange(NUMBERS, dtype=np.float64)


def test_an_objectives_data_and_what_is_made_from_it_are_held_once(tmp_path):
    def use(table):
        def squares():
            (tmp_path / f"made by {os.getpid()}").touch()
            return table.numbers**2

        table.squares = once_a_node("squares", squares)
        total = table.numbers.sum() + table.squares[::512].sum()
        (tmp_path / f"read by {os.getpid()}").touch()
        support.wait_until(lambda: len(list(tmp_path.glob("read*"))) == 2)
        return os.getpid(), total

    table = Table()
    with closing(Processes(2)) as executor:
        [[(first, total), (second, same)]] = drive(executor, [gather([Task(table, use), Task(table, use)])])
        maps = [psutil.Process(pid).memory_maps() for pid in (first, second)]
    shared = [[each for each in own if each.path.startswith("/memfd:")] for own in maps]
    assert total == same == table.numbers.sum() + (table.numbers[::512] ** 2).sum()
    assert len(list(tmp_path.glob("made*"))) == 1
    assert all(sum(each.shared_clean + each.shared_dirty for each in own) > 15 * NUMBERS for own in shared)


def test_a_workers_writes_are_its_own_and_its_death_leaves_no_stale_value():
    def write(table):
        table.numbers[0] = -1
        return once_a_node("objective 0", lambda: None).numbers[0]

    with closing(Processes(1)) as executor:
        assert outcome(executor, Task(Table(), write)).value == 0
        held = Task("", lambda _: (kept := once_a_node("pid", lambda: np.array([os.getpid()])), os.getpid(), kept[0]))
        first = outcome(executor, held).value[1]
        os.kill(first, 9)
        _, second, value = outcome(executor, held).value
    assert value == second != first
