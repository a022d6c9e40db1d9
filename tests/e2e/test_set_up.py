"""The set-up keeps the user's settings and files, and changes nothing that a program does."""

import os
import re
import shutil
from pathlib import Path

import pytest
from harness import wait_until
from runtimes import PHP_JIT, RUNTIMES, debian, python, ruby


@pytest.mark.parametrize(
    "name, variables, arguments, kept",
    [
        ("bun", {"BUN_JSC_useJITDump": "1"}, [], ["jit"]),
        ("python", {"PYTHONPERFSUPPORT": "1"}, [], ["perf"]),
        ("python", {}, ["-X", "perf"], ["perf"]),
        ("dotnet", {"DOTNET_PerfMapEnabled": "1"}, [], ["jit", "perf"]),
        ("erlang-25", {"ERL_FLAGS": "+JPperf map"}, [], ["perf"]),
        ("erlang-25", {}, ["+JPperf", "true"], ["jit", "perf"]),
        ("php-8.2", {}, ["-d", "opcache.jit_debug=16"], ["perf"]),
        ("yjit", {}, ["--yjit-perf"], ["perf"]),
        ("mono", {"MONO_ENV_OPTIONS": "--jitmap"}, [], ["perf"]),
    ],
)
def test_files_that_the_user_asked_for_are_left(js, one_build, name, variables, arguments, kept):
    program, *rest = RUNTIMES[name].command(js)
    js.environment.update(variables)
    seconds = 1 if name == "erlang-25" else 0.2  # which takes whole seconds
    options = ["--setup"] if name in ("python", "php-8.2", "yjit") else []
    profile = js.record(program, *arguments, *rest, seconds, options=options)
    assert profile.count(RUNTIMES[name].hot[-1]) > 200
    assert js.leftovers() == kept


@pytest.mark.parametrize("where", ["environment", "argument", "script"])
def test_pythons_jit_stays_on(js, one_build, where):
    command = [python(), "-c", "import sys; print(sys._jit.is_enabled())"]
    if where == "environment":
        js.environment["PYTHON_JIT"] = "1"
    elif where == "argument":
        command = ["env", "PYTHON_JIT=1", *command]
    else:
        (js.directory / "run.sh").write_text('PYTHON_JIT=1 exec "$@"\n')
        command = ["sh", "run.sh", *command]
    js.record(*command, options=["--setup"])
    assert js.recording.stdout == "True\n"


@pytest.mark.parametrize(
    "arguments, stdin",
    [
        ([], "SCRIPT"),
        (["--yjit"], "SCRIPT"),
        (["-e", "SCRIPT", "", "a b"], "input"),
        (["--yjit", "probe.rb", "--zjit"], "input"),
        (["--zjit", "probe.rb"], "input"),
        (["--zjit-disable", "probe.rb"], "input"),
        (["--yjit", "--disable-gems", "probe.rb"], "input"),
        (["-v", "probe.rb"], "input"),
        (["-C", "bin", "../probe.rb"], "input"),
    ],
)
def test_ruby_behaves_as_it_would_have(js, one_build, arguments, stdin):
    script = """p RubyVM::YJIT.enabled?, RubyVM::ZJIT.enabled?, RUBY_DESCRIPTION, $0, ARGV, Dir.pwd
                p defined?(Gem), STDIN.read, $LOAD_PATH.grep(/mine/), IO.for_fd(7).read"""
    (js.directory / "probe.rb").write_text(script)
    js.program("split.rb")
    js.environment["RUBYLIB"] = "/mine"
    words = [word.replace("SCRIPT", script) for word in arguments]
    command = ["sh", "-c", 'exec "$@" 7<probe.rb', "sh", ruby(), *words]
    stdin = stdin.replace("SCRIPT", script)
    expected = js.finish(js.spawn(*command), stdin=stdin).stdout
    js.record(*command, stdin=stdin, options=["--setup"])
    assert js.recording.stdout == expected
    assert js.leftovers() == []


@pytest.mark.parametrize("scanned", [None, "", "own"])
def test_phps_settings_are_kept(js, one_build, scanned):
    (js.directory / "own").mkdir()
    (js.directory / "own/a.ini").write_text("precision=7\nopcache.jit_debug=4096\n")
    if scanned is not None:
        js.environment["PHP_INI_SCAN_DIR"] = scanned
    script = "echo ini_get('precision'), extension_loaded('ctype'), ' ';"
    script += "echo (int) get_cfg_var('opcache.jit_debug') & ~32;"
    command = [debian("php"), *PHP_JIT, "-r", script]
    expected = js.finish(js.spawn(*command)).stdout
    js.record(*command, options=["--setup"])
    assert js.recording.stdout == expected


def test_ruby_and_php_are_set_up_only_on_request(js, one_build):
    for name in "RUBYLIB", "PHP_INI_SCAN_DIR":
        assert name not in js.run("record", "env").stdout
        assert name in js.run("record", "--setup", "env").stdout


@pytest.mark.parametrize(
    "program, variable", [("bin/bun", "JSC_useJITDump"), ("bin/erl", "ERL_OTP25_FLAGS")]
)
def test_a_version_that_lacks_the_switch_does_not_get_it(js, program, variable):
    """A native test program stands in for the old runtime's executable."""
    js.record("env")
    assert variable in js.recording.stdout
    (js.directory / "erts-1/bin").mkdir(parents=True)
    for path in program, "erts-1/bin/beam.smp":
        shutil.copy(js.program("native"), js.directory / path)
    js.environment["PATH"] = f"{js.directory}/bin:{js.environment['PATH']}"
    js.record("env")
    assert variable not in js.recording.stdout


def test_bun_is_not_asked_for_what_would_abort_it(js, one_build):
    js.environment["BUN_JSC_jitDumpDirectory"] = str(js.directory)
    assert "jitDumpDirectory" in js.record(*RUNTIMES["bun"].command(js), 0.2).warnings


def hook_directory(js):
    return Path(re.search(r"RUBYLIB=(.*)", js.recording.stdout)[1])


def test_the_hooks_are_removed(js):
    js.record("sh", "-c", 'env; test -r "$RUBYLIB/rubygems.rb"', options=["--setup"])
    assert not hook_directory(js).exists()


def test_a_process_that_lives_on_keeps_the_hooks_name_taken(js):
    os.mkfifo(js.directory / "go")
    later = f"(read -r line <go; {ruby()} -e 'p Gem' >later) </dev/null >/dev/null 2>&1 &"
    js.record("sh", "-c", f"env; {later}", options=["--setup"])
    directory = hook_directory(js)
    left = list(directory.iterdir())
    (js.directory / "go").write_text("\n")
    output = js.directory / "later"
    wait_until(lambda: output.exists() and output.read_text())
    directory.rmdir()
    assert left == []
    assert output.read_text() == "Gem\n"
