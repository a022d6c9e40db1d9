"""calls_hot > hot takes three parts of the time, and calls_cold > cold one. Usage: SECONDS"""

import random
import sys
from time import thread_time as now


def hot(turns):
    value = 3
    for i in range(turns):
        value = (value * value + i) & 0xFFFF
    return value


def cold(turns):
    value = 3
    for i in range(turns):
        value = (value * value + i) & 0xFFFF
    return value


def calls_hot(turns):
    return hot(turns) + 1


def calls_cold(turns):
    return cold(turns) + 1


def drive(seconds):
    due = hot_time = cold_time = 0
    while 4 * due < seconds:
        due += random.uniform(0.002, 0.004)
        start = now() - hot_time
        while (hot_time := now() - start) < 3 * due:
            calls_hot(5000)
        start = now() - cold_time
        while (cold_time := now() - start) < due:
            calls_cold(5000)


drive(float(sys.argv[1]))
