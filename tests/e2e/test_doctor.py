"""What `doctor` says must be what `record` then finds."""

import errno
import json
from pathlib import Path

import pytest
from harness import NOBODY, need_unprivileged_profiling

CHECKS = """perf_events kernel_frames kernel_names hardware_counters bpf deferred_chains
    process_memory locked_memory open_files cgroup all_cpus jit_events kernel""".split()


def examine(js, *prefix, status=0):
    result = js.spawn(*prefix, js.binary, "doctor", "--json")
    stdout, stderr = result.communicate()
    assert stderr == ""
    if status == 0 and "allows no profiling without privileges" in stdout:
        need_unprivileged_profiling()
    assert result.returncode == status
    found = json.loads(stdout)
    assert [check["name"] for check in found["checks"]] == CHECKS
    return {**found, **{check["name"]: check for check in found["checks"]}}


def denying(js, call):
    return [js.program("deny_call"), call, errno.EPERM]


@pytest.mark.parametrize("user", ["own", "nobody"])
def test_agrees_with_a_recording(js, user):
    if user == "nobody":
        js.drop_privileges()
    found = examine(js)
    assert found["can_record"] and found["perf_events"]["status"] == "yes"
    for check in found["checks"]:
        assert (check["fix"] is None) == (check["status"] == "yes")

    profile = js.record(js.program("native"), "faults_pages", 0.1, unwind="auto")
    kinds = {entry["kind"] for entry in profile.report["functions"]}
    has = {check["name"] for check in found["checks"] if check["status"] == "yes"}
    assert found["unwind"] == profile.report["unwind"] == ("bpf" if "bpf" in has else "dwarf")
    assert ("kernel_frames" in has) == ("kernel was left out" not in profile.warnings)
    assert ({"kernel_frames", "kernel_names"} <= has) == ("kernel" in kinds)
    js.run("record", "-e", "cycles", "true", status=0 if "hardware_counters" in has else 125)


def test_nobody_is_told_how_to_get_more(js, root_only):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 1:
        pytest.skip("kernel.perf_event_paranoid is below 1")
    js.drop_privileges(NOBODY - 7)  # a user's recorders share one allowance of locked memory
    found = examine(js, "prlimit", "--memlock=0", "--nofile=256")
    for name, status, fix in [
        ("bpf", "no", "CAP_BPF"),
        ("all_cpus", "no", "perf_event_paranoid=0"),
        ("process_memory", "limited", "CAP_SYS_PTRACE"),
        ("locked_memory", "limited", "ulimit -l"),
        ("open_files", "limited", "ulimit -n"),
    ]:
        assert found[name]["status"] == status and fix in found[name]["fix"]
    assert found["cgroup"]["status"] == "no"


def test_without_perf_events(js):
    found = examine(js, *denying(js, "perf_event_open"), status=1)
    assert (found["can_record"], found["unwind"]) == (False, None)
    assert "seccomp" in found["perf_events"]["detail"]
    assert "--cap-add PERFMON" in found["perf_events"]["fix"]
    assert found["bpf"]["status"] == found["all_cpus"]["status"] == "no"


@pytest.mark.parametrize("call, name", [("bpf", "bpf"), ("process_vm_readv", "process_memory")])
def test_features_are_tried(js, call, name):
    assert examine(js, *denying(js, call))[name]["status"] == "no"


def test_text(js):
    found = examine(js)
    text = js.run("doctor").stdout
    assert text.startswith(f"jitscope can record here, and will use --unwind {found['unwind']}.\n")
    assert "\x1b" not in text and max(map(len, text.splitlines())) <= 100
    words = " ".join(text.split())
    assert all(f"{check['status']} {check['detail']}" in words for check in found["checks"])
    assert list(js.directory.iterdir()) == []
    assert "Examples:" in js.run("doctor", "--help").stdout
    assert "no arguments" in js.run("doctor", "now", status=2).stderr
