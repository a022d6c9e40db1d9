"""Compiles, runs and drops functions without end, so that each takes the place of an earlier one.

Function number N is always reached as laneM > outerN > innerN, where M is N modulo 16.
Usage: SECONDS
"""

import itertools
import sys
import time

SOURCE = """
def inner{0}(turns):
    for _ in range(turns):
        pass

def outer{0}(turns):
    inner{0}(turns)
"""


def make(source, name, file):
    space = {}
    exec(compile(source, file, "exec"), space)
    return space[name]


lanes = [make(f"def lane{n}(work, turns): work(turns)", f"lane{n}", "lanes") for n in range(16)]
for number in itertools.count(1000):
    if time.process_time() > float(sys.argv[1]):
        break
    work = make(SOURCE.format(number), f"outer{number}", f"/generated/{number}.py")
    lanes[number % 16](work, 2000 << number % 9)
    work.__globals__.clear()
    del work
