import os
import time
from concurrent.futures import Future

import pytest

from moderator import ModeratorError
from moderator.parallel.workers import in_order, ordered_map, process_pool


def done(value):
    future = Future()
    future.set_result(value)
    return future


def slow_with_pid(number):
    time.sleep(0.15 if number < 2 else 0)
    return number, os.getpid()


@pytest.mark.parametrize("live", [False, True])
def test_long_work_moves_to_workers_and_stays_in_order(live):
    numbers, pids = zip(*ordered_map(slow_with_pid, range(20), jobs=2, live=live), strict=True)
    assert numbers == tuple(range(20))
    assert pids[0] == os.getpid() != pids[-1]


def test_short_work_starts_no_worker():
    assert {pid for _, pid in ordered_map(slow_with_pid, range(2, 9), jobs=2)} == {os.getpid()}


@pytest.mark.parametrize("live", [False, True])
def test_input_is_read_only_a_little_ahead(live):
    items = iter(range(1000))
    assert next(in_order(done, items, ahead=3, live=live)) == 0
    time.sleep(0.05)
    assert next(items) <= 5


def test_a_failure_of_live_input_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(in_order(done, (1 / number for number in (1, 0)), ahead=2, live=True))


def test_a_dead_worker_is_reported():
    with pytest.raises(ModeratorError, match="worker process was killed"), process_pool(1) as pool:
        pool.submit(os._exit, 1).result()
