"""What jitscope reads of PHP from outside, in each version, against what PHP itself says."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from containers import NEW_PIDS, need_namespaces
from harness import child_of, cpu_seconds, line_of, missing, wait_until
from interpreters import (
    assert_a_thousand_frames,
    assert_lines_as_traced,
    assert_machine_code,
    assert_no_name_crosses_over,
    assert_order,
    assert_split,
    copy_program,
    in_language,
)
from runtimes import PHP_JIT, conda, debian, php
from test_bpf import need_bpf


def php_of(version):
    if version == "8.2":
        return debian("php")
    return conda("php" if version == "8.5" else f"php-{version}", "bin/php")


def with_jit(mode):
    fresh = ["-d", "opcache.file_update_protection=0"]
    return [*PHP_JIT, *fresh, "-d", f"opcache.jit={mode}"] if mode else []


@pytest.mark.parametrize(
    "version, jit",
    [("8.1", None), ("8.2", None), ("8.2", "tracing"), ("8.5", None), ("8.5", "function")],
)
def test_every_kind_of_call_has_the_lines_that_php_sees(js, version, jit):
    script = copy_program(js, "php/kinds.php")
    js.record(php_of(version), *with_jit(jit), script, 0.06)
    profile = in_language(js)
    closure = (
        f"{{closure:{script}:{line_of(script, '// CLOSURE')}}}" if version == "8.5" else "{closure}"
    )
    for frames in [
        ("(top level of kinds.php)", "Shape::__construct"),
        ("Shape::größe",),
        ("Shape::__get",),
        ("sorts", "by_key"),
        ("generates", "numbers"),
        (closure,),
        ("(top level of kinds.php)", "in_fiber"),
    ]:
        assert profile.count(*frames, "repeat", "spin") > 40, frames
    assert_lines_as_traced(js, script, is_interpreted=not jit)


def test_native_frames_are_in_their_true_order(js, root_only):
    need_bpf(js)
    profile = js.record(php_of("8.2"), copy_program(js, "php/callbacks.php"), 0.3, unwind="bpf")
    call = ["array_map", "zend_call_function"]
    assert_order(profile, "php_execute_script", *call, "outer", *call, "inner")


@pytest.mark.parametrize("version, jit", [("8.2", "off"), ("8.2", "tracing"), ("8.5", "function")])
def test_attach(js, version, jit):
    process = js.spawn(*php(js, php_of(version), jit), 100)
    wait_until(lambda: cpu_seconds(process.pid) > 0.2)
    js.record_for_cpu_time(process.pid, 0.6)
    assert_split(js)
    if jit != "off":
        assert_machine_code(js, "jit")


@pytest.mark.parametrize("user", ["own", "nobody"])
def test_calls_of_microseconds(js, user):
    if user == "nobody":
        js.drop_privileges()
    js.record(php_of("8.5"), copy_program(js, "php/brief.php"), 1)
    assert_split(js)
    # The clock's frame takes the place of their callers'.
    profile = js.load()
    assert profile.count("hrtime", "hot") == profile.count("hrtime", "cold") == 0


def test_a_thousand_frames(js, one_build, root_only):
    need_bpf(js)
    (js.directory / "deep.php").write_text(
        "<?php function spin() { while (getrusage()['ru_utime.tv_usec'] < 3e5); }\n"
        "function descend($n) { $n ? descend($n - 1) : spin(); }\ndescend(999);"
    )
    js.record(php_of("8.2"), "deep.php", unwind="bpf")
    assert_a_thousand_frames(js, "deep.php")


@pytest.mark.parametrize("opcache", [0, 1])
def test_no_name_crosses_over_between_requests(js, opcache):
    """Without OPcache, each request's functions have the addresses of the last one's."""
    server = next(Path("/usr/sbin").glob("php-fpm8*"), None) or missing("php-fpm")
    for number in range(100, 132):
        (js.directory / f"{number}.php").write_text(
            f"<?php function inner{number}($turns) {{ while (--$turns > 0); }}\n"
            f"function outer{number}() {{ inner{number}(2000000); }}\nouter{number}();"
        )
    # The path of a socket must be short.
    (js.directory / "pool").write_text(
        "[global]\nerror_log=/dev/null\n[pool]\nlisten=fpm\npm=static\npm.max_children=1\n"
    )
    settings = ["-d", f"opcache.enable={opcache}", "-d", "opcache.file_update_protection=0"]
    master = js.spawn(server, "-F", "-R", "-p", "/proc/self/cwd", "-y", "pool", *settings)
    try:
        wait_until((js.directory / "fpm").exists)
        worker = child_of(master.pid)
        recorder = js.start_attached(worker)
        end, number = cpu_seconds(worker) + 0.6, 0
        while cpu_seconds(worker) < end:
            number += 1
            script = js.directory / f"{100 + number % 32}.php"
            subprocess.run(
                [debian("cgi-fcgi"), "-bind", "-connect", "fpm"],
                env={**os.environ, "SCRIPT_FILENAME": str(script), "REQUEST_METHOD": "GET"},
                cwd=js.directory,
                input="",
                capture_output=True,
                check=True,
            )
    finally:
        master.terminate()
    js.finish(recorder)
    assert_no_name_crosses_over(js)
    for stack in in_language(js).where(lambda stack: stack[-1].startswith("inner")).stacks:
        assert len(set(re.findall(r"\d+", ";".join(stack[1:])))) == 1, stack


def test_waits_in_a_container(js):
    need_namespaces()
    script = "function naps() { usleep(500000); } function outer() { naps(); } outer();"
    js.record(*NEW_PIDS, php_of("8.5"), "-r", script, options=["--wall"])
    assert in_language(js, "--off-cpu").count("outer", "naps") >= 1900


def test_a_regular_expression_is_not_taken_for_compiled_php(js, one_build):
    script = (
        "function matches() { preg_match_all('/\\w+\\d/', str_repeat('a1 ', 999)); }"
        "while (getrusage()['ru_utime.tv_usec'] < 3e5) matches();"
    )
    profile = js.record(php_of("8.2"), "-r", script)
    assert profile.count("matches", "preg_match_all") > 100 and profile.count("[unknown]") > 20
    assert {each["tier"] for each in js.json("annotate", "matches")["versions"]} == {"interpreter"}


def test_unknown_version_is_refused_by_name(js, one_build):
    copy = Path(shutil.copy(php_of("8.2"), js.directory))
    copy.write_bytes(copy.read_bytes().replace(b"X-Powered-By: PHP/8.2", b"X-Powered-By: PHP/9.2"))
    command = [*php(js, copy, "function"), 0.2]
    profile = js.record(*command)
    assert "PHP 9.2" in profile.warnings and "--setup" in profile.warnings
    assert profile.count("hot") == 0
    profile = js.record(*command, options=["--setup"])
    assert profile.count("hot") > 100
