"""Node prints, exits and leaves behind the same with jitscope as without it."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from containers import need_namespaces
from harness import cpu_seconds, wait_until
from nodes import VERSIONS, node_of, oldest_and_newest

WORK = "for (const end = process.cpuUsage().user + 1e5; process.cpuUsage().user < end; );"


def files_in(directory):
    return sorted(str(path.relative_to(directory)) for path in directory.rglob("*"))


def run_both_ways(js, *commands, files={}, prefix=()):
    """Each command's output, and the files at the end, must be the same. Returns the last one."""
    directory, results = js.directory / "work", []
    recorder = [js.binary, "record", "-o", js.directory / "jitscope.data", "--"]
    for before in [], recorder:
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir()
        for name, text in files.items():
            (directory / name).write_text(text)
        outputs = []
        for command in commands:
            done = js.finish(js.spawn(*prefix, *before, *command, cwd=directory))
            errors = [line for line in done.stderr.splitlines() if not line.startswith("jitscope")]
            outputs.append((done.stdout, errors))
        results.append((outputs, files_in(directory)))
    assert results[0] == results[1]
    assert js.load().total > 0 and js.leftovers() == []
    return outputs[-1][0]


@pytest.mark.parametrize("is_script", [False, True])
def test_arguments_and_environment(js, is_script):
    node = node_of(VERSIONS[-1])
    script = js.directory / "tool"
    script.write_text(
        f"#!/usr/bin/env node\n{WORK} console.log(process.execArgv, process.argv, process.env);"
    )
    script.chmod(0o755)
    js.environment["PATH"] = f"{node.parent}:{js.environment['PATH']}"
    assert "HOME" in run_both_ways(js, [script] if is_script else [node, script])


def test_no_flags_behind_a_shell(js):
    script = f"{WORK} console.log(process.execArgv.length, process.env.NODE_OPTIONS)"
    command = ["sh", "-c", '"$0" -e "$1"', node_of(VERSIONS[-1]), script]
    assert run_both_ways(js, command) == "2 undefined\n"


@oldest_and_newest
def test_snapshots(js, version):
    node = node_of(version)
    entry = f"""
        function main() {{ {WORK} console.log('restored'); }}
        require('v8').startupSnapshot.setDeserializeMainFunction(main);"""
    build = [node, "--snapshot-blob", "a.blob", "--build-snapshot", "entry.js"]
    use = [node, "--snapshot-blob", "a.blob"]
    assert run_both_ways(js, build, use, files={"entry.js": entry}) == "restored\n"
    assert js.load().count("main") > 20
    # What was built under jitscope serves without it, and the other way round.
    work = js.directory / "work"
    assert js.finish(js.spawn(*use, cwd=work)).stdout == "restored\n"
    js.finish(js.spawn(*build, cwd=work))
    assert js.run("record", "--", *use, cwd=work).stdout == "restored\n"


@oldest_and_newest
def test_code_cache_is_accepted(js, version):
    node, source = node_of(version), f"'(function cached() {{ {WORK} }})()'"
    make = f"fs.writeFileSync('cache', new vm.Script({source}).createCachedData())"
    js.finish(js.spawn(node, "-e", make))
    use = f"""
        const script = new vm.Script({source}, {{cachedData: fs.readFileSync('../cache')}});
        script.runInThisContext();
        console.log(script.cachedDataRejected);"""
    assert run_both_ways(js, [node, "-e", use]) == "false\n"
    assert js.load().count("cached") > 20


def test_watching_does_not_restart(js):
    work = js.directory / "work"
    work.mkdir()
    (work / "app.js").write_text(f"{WORK} console.log('started')")
    command = [node_of(VERSIONS[-1]), "--watch-path=.", "app.js"]
    recorder = js.start("record", "-o", "../jitscope.data", "-d", 3, "--", *command, cwd=work)
    output, _ = recorder.communicate()
    assert output.count("started") == 1 and "Restarting" not in output
    assert files_in(work) == ["app.js"]


@oldest_and_newest
def test_read_only_directory_and_tmp(js, version):
    need_namespaces()
    # Only the command sees them so, since the profile has to go somewhere.
    protect = 'mount -t tmpfs -o ro none /tmp && cd /tmp && exec "$@"'
    script = f"function works() {{ {WORK} }} works(); console.log(fs.readdirSync('.'))"
    command = ["unshare", "--mount", "sh", "-c", protect, "sh", node_of(version), "-e", script]
    assert run_both_ways(js, command) == "[]\n"
    assert js.load().count("works") > 20


def test_a_process_that_outlives_the_recording_writes_nothing(js):
    compiles = "for (let i = 0; ; i++) new Function(`return ${i}`)();"
    script = f"""
        const options = {{detached: true, stdio: 'ignore'}};
        const child = child_process.spawn(process.execPath, ['-e', {compiles!r}], options);
        console.log(child.pid); child.unref(); {WORK}"""
    pid = int(js.run("record", "--", node_of(VERSIONS[-1]), "-e", script).stdout)
    try:
        wait_until(lambda: cpu_seconds(pid) > 0.4)
        descriptors = [os.readlink(link) for link in Path(f"/proc/{pid}/fd").iterdir()]
    finally:
        os.kill(pid, signal.SIGKILL)
    assert [path for path in descriptors if path.startswith("/") and path != "/dev/null"] == []
