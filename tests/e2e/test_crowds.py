"""Thousands of threads and processes, with few file descriptors."""

import os
import re
import resource

import pytest
from containers import FREQUENCY, PRIVATE_TMP, need_namespaces, relative, start_recording

THREADS = 2000


def limited(soft, hard=None):
    return ["prlimit", f"--nofile={soft}:{hard or ''}"]


def record(js, limit, *command, **options):
    record = [js.binary, "record", "-F", FREQUENCY, "--unwind", js.unwind, "--", *command]
    js.finish(js.spawn(*limited(limit, limit), *record), **options)
    return js.load()


def assert_each_thread_is_sampled(js):
    js.load().stopping_in("member").assert_callers("member")
    # Each works for two sampling periods. So many can starve a recorder that copies stacks.
    report = js.json("report", "--group-by", "thread")
    assert len(report["groups"]) + report["lost"] / 2 >= 0.9 * THREADS
    assert report["lost"] == 0 or report["unwind"] == "dwarf"


def test_threads_launched(js):
    record(js, 1024, js.program("crowd"), "threads", THREADS, stdin="\n")
    assert_each_thread_is_sampled(js)


def test_threads_attached(js):
    target = js.spawn(js.program("crowd"), "threads", THREADS)
    assert target.stdout.readline() == "ready\n"
    refused = js.spawn(*limited(1024, 1024), js.binary, "record", "-p", target.pid)
    message = js.finish(refused, 125).stderr
    assert "has 2,001 threads" in message and "the limit is 1024" in message

    advised = int(re.search(r"`ulimit -n (\d+)`", message)[1])
    if advised > resource.getrlimit(resource.RLIMIT_NOFILE)[1]:
        pytest.skip("the hard limit on open files is too low")
    options = ["--unwind", js.unwind, "-p", target.pid]
    recorder = start_recording(js, *options, prefix=limited(1024, advised))
    target.communicate("\n")
    js.finish(recorder)
    assert_each_thread_is_sampled(js)


def record_crowd(js, limit, scenario, count):
    need_namespaces()
    return record(js, limit, *PRIVATE_TMP, relative(js, "crowd"), scenario, count)


def assert_jobs_are_named(profile, numbers):
    assert profile.count("[unknown]") == 0 and "ulimit" not in profile.warnings
    leaves = {stack[-1] for stack in profile.stacks}
    assert sum(f"job_{number}" in leaves for number in numbers) >= 0.95 * len(numbers)


def test_short_lived_jits(js):
    assert_jobs_are_named(record_crowd(js, 1024, "processes", 5000), range(0, 5000, 50))


def test_short_lived_containers(js):
    assert_jobs_are_named(record_crowd(js, 154 + 3 * os.cpu_count(), "containers", 150), range(150))


def test_more_binaries_than_descriptors(js):
    for number in range(120):
        os.link(js.program("castor"), js.directory / f"bin/copy{number}")
    profile = record(
        js, 94 + 3 * os.cpu_count(), "sh", "-c", 'for copy in bin/copy*; do "$copy" 0.003; done'
    )
    assert sum(entry["name"] == "castor" for entry in profile.report["functions"]) >= 0.95 * 120
    assert "lack lines, source and machine code" in profile.warnings
    assert "Names may be missing" not in profile.warnings


def test_running_out_of_descriptors_is_reported(js):
    count = 80 + 3 * os.cpu_count()
    profile = record_crowd(js, count - 10, "residents", count)
    assert "ran out of file descriptors" in profile.warnings and "ulimit -n" in profile.warnings
    assert profile.count("job_0") > 0
