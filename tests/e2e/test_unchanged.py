"""Every runtime prints, exits, sees and leaves the same with jitscope as without it.

One script runs them all. It is run twice in each condition, with a /tmp and pids of its own.
"""

import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from containers import need_namespaces
from harness import NOBODY, Jitscope, child_of, cpu_seconds, wait_until
from nodes import NODE
from runtimes import RUNTIMES, conda, debian, dotnet, mono, python, ruby

JAVASCRIPT = """const deep = (n) => (n ? 1 + deep(n - 1) : 0);
for (let i = 0; i < 3000; i++) deep(900);
console.log(deep(5000), require('fs').readdirSync('.'))"""
ERLANG = """Deep = fun D(0) -> 0; D(N) -> 1 + D(N - 1) end,
io:format("~p ~p~n", [Deep(5000), file:list_dir(".")]), halt()."""
PYTHON = "import os\ndef deep(n): return n and 1 + deep(n - 1)\nprint(deep(980), os.listdir())"
RUBY = "def deep(n) = n > 0 ? 1 + deep(n - 1) : 0; p deep(5000), Dir.children('.')"
PHP = "function deep($n) { return $n ? 1 + deep($n - 1) : 0; } echo deep(5000), count(glob('*'));"
LUA = "local function deep(n) return n > 0 and 1 + deep(n - 1) or 0 end print(deep(5000))"
JULIA = "deep(n) = n > 0 ? 1 + deep(n - 1) : 0; Core.println(deep(5000))"
NEED_A_SWITCH = ["bun", "erlang", "mono"]


def as_user(user):
    return f"setpriv --reuid={user} --regid={user} --clear-groups"


FORBID_WX = "import ctypes, os, sys; ctypes.CDLL(None).prctl(65, 1, 0, 0, 0) and sys.exit(77)"
STALE = "for i in $(seq 400); do echo >/tmp/perf-$i.map; echo >/tmp/jit-$i.dump; done"
# RUN stands for the recorder or for nothing, and SCRIPT for the script.
CONDITIONS = {
    "plain": "RUN SCRIPT",
    "read-only /tmp": "mount -o remount,ro /tmp; RUN SCRIPT",
    "full /tmp": "mount -o remount,size=4k /tmp; echo >/tmp/filler; RUN SCRIPT",
    "read-only directory": "mount -t tmpfs -o ro none $PWD; cd $PWD; RUN SCRIPT",
    "stale maps": f"{STALE}; {as_user(NOBODY)} RUN SCRIPT",
    "change of user": f"RUN {as_user(NOBODY)} SCRIPT",
    "change of root": "mount --rbind / ../root; mount -t tmpfs -o ro none ../root/tmp; "
    "RUN chroot ../root env -C $PWD SCRIPT",
    "closed descriptors": "RUN SCRIPT <&- 2>&-",
    "W^X": f"/usr/bin/python3 -c '{FORBID_WX}; os.execvp(sys.argv[1], sys.argv[1:])' RUN SCRIPT",
    "file size limit": "ulimit -f 16; RUN SCRIPT",
}


@pytest.fixture(scope="module")
def place(request, classes):
    """It is outside /tmp, which the programs will not see."""
    directory = Path(tempfile.mkdtemp(prefix="jitscope-test-", dir="/var/tmp"))
    request.addfinalizer(lambda: shutil.rmtree(directory))
    directory.chmod(0o755)
    js = Jitscope(Path(request.config.getoption("build")[0]).resolve(), directory, "auto")
    shutil.copytree(classes, directory / "classes").chmod(0o755)
    commands = {
        "node": [shutil.which(NODE), "-e", JAVASCRIPT],
        "bun": [conda("bun", "bin/bun"), "-e", JAVASCRIPT],
        "erlang": [debian("erl"), "-noinput", "-eval", ERLANG],
        "python": [python(), "-c", PYTHON],
        "ruby": [ruby(), "--yjit", "-e", RUBY],
        "php": [debian("php"), "-r", PHP],
        "luajit": [debian("luajit"), "-e", LUA],
        "julia": [conda("julia", "bin/julia"), "--startup-file=no", "-e", JULIA],
        "java": [
            "java",
            "-XX:ErrorFile=/dev/null",
            "-cp",
            "../classes",
            "example.Work",
            "split",
            0,
        ],
        "dotnet": [dotnet(js)[0], "../s.dll", 0.01],
        "mono": [mono(js)[0], "../s.exe", 0.01],
    }
    lines = [
        f'echo "== {name}"; {shlex.join(map(str, command))} 2>&1; echo " status $?"'
        for name, command in commands.items()
    ]
    (directory / "all.sh").write_text("\n".join(lines))
    shutil.copy(js.binary, directory)
    for name in "work", "root":
        (directory / name).mkdir()
        (directory / name).chmod(0o777)
    return directory


def run_in(js, place, condition, recorder):
    """Returns each runtime's output and status, and what is left in /tmp."""
    steps = condition.replace("RUN", recorder).replace("SCRIPT", "sh ../all.sh")
    script = f"ulimit -c 0; mount -t tmpfs none /tmp; {steps}; echo == end $?; ls -A /tmp"
    command = ["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script]
    environment = {"PATH": js.environment["PATH"], "HOME": "/nonexistent", "LANG": "C.UTF-8"}
    output = js.finish(js.spawn(*command, cwd=place / "work", env=environment)).stdout
    if "== end 77" in output:
        pytest.skip("this kernel has no PR_SET_MDWE")
    output = re.sub(r"(?m)^ +\d+$", "PID", output)  # in a warning of Java's
    return dict(re.findall(r"== (\w+)(.*?)(?===|\Z)", output, re.DOTALL))


@pytest.mark.parametrize("condition", CONDITIONS)
def test_every_runtime_runs_the_same(js, one_build, place, condition):
    need_namespaces()
    modified = (place / "work").stat().st_mtime_ns
    alone = run_in(js, place, CONDITIONS[condition], "")
    recorded = run_in(js, place, CONDITIONS[condition], "../jitscope record -q -o /dev/null --")
    assert set(alone) == set(recorded) and len(alone) == 12
    failing = {name for name in alone if name != "end" and not alone[name].endswith("status 0\n")}
    # Some cannot run there at all, and what they print as they crash varies.
    assert "erlang" not in failing if condition == "W^X" else not failing - {"dotnet", "erlang"}
    for name in failing:
        alone[name], recorded[name] = (each[name].split()[-1] for each in (alone, recorded))
    assert recorded == alone
    assert (place / "work").stat().st_mtime_ns == modified  # so a watcher saw nothing


def command_of(js, name, seconds):
    if name == "erlang":
        return [debian("erl"), "-noinput", "-eval", f"timer:sleep({int(seconds * 1e3)}), halt()."]
    return [*RUNTIMES[name].command(js), seconds]


@pytest.mark.parametrize("name", NEED_A_SWITCH)
def test_a_switch_that_is_left_out_is_explained(js, one_build, name):
    command = ["prlimit", "--fsize=500000000", js.binary, "record", *command_of(js, name, 0.1)]
    js.finish(js.spawn(*command))
    assert "was left out, since it could make the program fail: `ulimit -f`" in js.load().warnings


@pytest.mark.parametrize("name", NEED_A_SWITCH)
def test_nested_recorders_both_have_names_and_leave_nothing(js, one_build, name):
    command = RUNTIMES["erlang-25" if name == "erlang" else name].command(js)
    seconds = 1 if name == "erlang" else 0.3
    outer = js.record(js.binary, "record", "-o", "inner", "--", *command, seconds)
    for profile in outer, js.load("-i", "inner"):
        assert any(profile.count(hot) > 100 for hot in ("hot", "split:hot/2", "Split.Hot"))
    assert js.leftovers() == []


def test_a_daemon_that_outlives_the_recording_is_named(js, one_build):
    daemon = shlex.join(map(str, command_of(js, "bun", 100)))
    script = f"{daemon} >/dev/null 2>&1 & echo $!; read -r line"
    recorder = js.start("record", "sh", "-c", script)
    pid = int(recorder.stdout.readline())
    try:
        wait_until(lambda: cpu_seconds(pid) > 0.2)
        assert f"Process {pid} is still running" in js.finish(recorder, stdin="\n").stderr
    finally:
        os.kill(pid, signal.SIGKILL)
    assert js.leftovers() == []


def test_the_next_run_clears_what_a_killed_recorder_left(js, one_build):
    script = "puts ENV['RUBYLIB']; $stdout.flush; def f = 1; loop { f }"
    recorder = js.start("record", "--setup", ruby(), "--yjit", "-e", script)
    hooks, target = Path(recorder.stdout.readline().strip()), child_of(recorder.pid)
    perf_map = Path(f"/tmp/perf-{target}.map")
    wait_until(lambda: any(hooks.glob("*.map")))
    js.run("record", "-o", "other", "true")
    recorder.kill()
    recorder.wait()
    js.run("record", "-o", "other", "true")
    assert hooks.exists() and perf_map.exists()  # since the program still runs
    os.kill(target, signal.SIGKILL)
    wait_until(lambda: subprocess.run(["grep", "-qs", ".", f"/proc/{target}/environ"]).returncode)
    js.run("record", "-o", "other", "true")
    assert not hooks.exists() and not perf_map.exists()
