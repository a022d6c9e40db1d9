"""Reaches `spin` by each kind of call, and prints the stacks that Python itself sees there.

Usage: SECONDS_FOR_EACH
"""

import asyncio
import json
import os
import sys
import threading
from time import thread_time as now

ROUNDS = 3
traces = set()


def spin():
    trace, frame = [], sys._getframe(1)
    while frame and frame.f_code.co_filename == __file__:
        trace.append((frame.f_code.co_name, frame.f_lineno))
        frame = frame.f_back
    traces.add(tuple(trace))
    value = 3
    # fmt: off
    for i in range(5000): value = (value * value + i) % 65521  # noqa: E701 # HOT
    # fmt: on
    return value


def repeat(work):
    end = now() + float(sys.argv[1]) / ROUNDS
    while now() < end:
        work()


class Shape:
    def __init__(self):
        self.size = spin()

    @property
    def größe(self):
        return max(
            1,
            spin(),
        )

    def 面积(self):
        return spin()


def numbers():
    yield spin()


def generates():
    for _ in numbers():
        pass


async def inner():
    await asyncio.sleep(0)
    repeat(spin)


async def outer():
    await inner()


def by_key(item):
    return spin()


def sorts():
    return sorted([1, 2], key=by_key)


def in_thread():
    repeat(spin)


def in_child():
    repeat(spin)


shape = Shape()
# Each kind comes up in several rounds, so that a pause of the recorder cannot hide one.
for _ in range(ROUNDS):
    repeat(Shape)
    repeat(lambda: shape.größe)
    repeat(shape.面积)
    repeat(generates)
    repeat(sorts)
    asyncio.run(outer())
    if not os.fork():
        in_child()
        os._exit(0)
    os.wait()
    threads = [threading.Thread(target=in_thread) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
print(json.dumps(list(traces)))
