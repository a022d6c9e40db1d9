"""The 75/25 workload with calls of a few microseconds: `hot` is called three times as often.

Usage: SECONDS
"""

import random
import sys
import time


def hot():
    value = 3
    for i in range(100):
        value = (value * 3 + i) & 0xFF
    return value


def cold():
    value = 3
    for i in range(100):
        value = (value * 3 + i) & 0xFF
    return value


def calls_hot():
    return hot() + 1


def calls_cold():
    return cold() + 1


def drive(seconds):
    calls = [calls_hot] * 750 + [calls_cold] * 250
    random.shuffle(calls)
    while time.process_time() < seconds:
        for call in calls:
            call()


drive(float(sys.argv[1]))
