"""What is installed works from outside the checkout."""

import re
import shutil

import pytest
from harness import TESTS, line_of, need
from terminal import Terminal

ROOT = TESTS.parent
TINY = f'add_executable(tiny "{ROOT}/examples/tiny_jit.c")'


def run(js, *command):
    return js.finish(js.spawn(*command)).stdout


def commands(js):
    return re.findall(r"^  ([a-z]+)  +[A-Z]", js.run("--help").stdout, re.M)


def install(js):
    prefix = js.directory / "prefix"
    run(js, "cmake", "--install", js.build, "--prefix", prefix)
    return prefix


def assert_profiles_node_and_java(js, prefix):
    need("node", "java")
    js.binary = prefix / "bin/jitscope"
    js.record("node", js.program("split.js"), 0.2).assert_callers("drive", "callsHot", "hot")
    js.record("java", js.program("Work.java"), "split", 0.3, options=["--setup"])
    version = js.json("annotate", "example.Work.hot")["versions"][0]
    hottest = max(version["instructions"], key=lambda each: each["samples"])
    assert version["tier"].startswith("C")
    assert "announced at" in js.run("annotate", "example.Work.hot").stdout  # by the agent
    assert hottest["line"] == line_of(TESTS / "programs/Work.java", "// HOT")
    assert "<canvas" in js.run("export", "--format", "html").stdout


def assert_builds_a_jit(js, lines, *options):
    (js.directory / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.21)\nproject(consumer C)\n{lines}"
    )
    run(js, "cmake", "-B", "out", *options)
    run(js, "cmake", "--build", "out", "--target", "tiny")
    js.record("out/tiny", ROOT / "examples/tiny.txt", 0.1).assert_callers("round", "slow")


def test_the_debian_packages(js, one_build):
    need("dpkg-shlibdeps", "file", "pkg-config")
    run(js, "cpack", "--config", js.build / "CPackConfig.cmake", "-B", js.directory / "debs")
    depends = {}
    for path in (js.directory / "debs").glob("*.deb"):
        run(js, "dpkg-deb", "-x", path, "root")
        depends[path.name.split("_")[0]] = run(js, "dpkg-deb", "-f", path, "Depends")
    assert set(depends) == {"jitscope", "jitscope-jvm-agent", "libjitscope1", "libjitscope-dev"}
    assert all(
        name in depends["jitscope"] for name in ("libdw1", "libbpf1", "libzydis", "libncursesw6")
    )
    assert "libjitscope1 (=" in depends["libjitscope-dev"] and "libc6" in depends["libjitscope1"]

    prefix = js.directory / "root/usr"
    assert str(ROOT).encode() not in (prefix / "bin/jitscope").read_bytes()
    assert_profiles_node_and_java(js, prefix)
    lines = (
        f"find_package(jitscope REQUIRED)\n{TINY}\ntarget_link_libraries(tiny jitscope::jitscope)"
    )
    assert_builds_a_jit(js, lines, f"-DCMAKE_PREFIX_PATH={prefix}")
    js.environment["PKG_CONFIG_PATH"] = next(prefix.glob("**/pkgconfig"))
    flags = run(js, "pkg-config", "--cflags", "--libs", "jitscope").split()
    run(js, "cc", ROOT / "examples/tiny_jit.c", *flags)


def test_cmake_install(js, one_build):
    assert_profiles_node_and_java(js, install(js))


def test_fetch_content_builds_only_the_libraries(js, one_build):
    need("git")
    shutil.copytree(
        ROOT,
        js.directory / "origin",
        ignore=shutil.ignore_patterns("build", ".git", "tests", "*.data*"),
    )
    git = ["git", "-C", "origin", "-c", "user.name=test", "-c", "user.email=test@invalid"]
    for words in ["init", "-b", "main"], ["add", "."], ["commit", "-m", "Add all"]:
        run(js, *git, *words)
    lines = f"""include(FetchContent)
        FetchContent_Declare(jitscope GIT_REPOSITORY file://{js.directory}/origin GIT_TAG main)
        FetchContent_MakeAvailable(jitscope)
        {TINY}
        target_link_libraries(tiny jitscope::jitscope_static)"""
    assert_builds_a_jit(js, lines)
    assert "Zydis" not in (js.directory / "out/CMakeCache.txt").read_text()


def test_every_command_has_examples_and_a_manual_page(js, one_build):
    need("man")
    js.environment.update(MANPATH=install(js) / "share/man", MANWIDTH="200")
    assert len(commands(js)) == 11
    for command in commands(js):
        text = js.run(command, "--help").stdout
        assert re.search(rf"Examples?:\n(  .*\n)*  .*jitscope {command}", text)
        page = js.finish(js.spawn("man", "--warnings", f"jitscope-{command}"))
        assert page.stderr == "" and "EXAMPLES" in page.stdout
        assert set(re.findall(r"--[a-z-]+", text)) <= set(re.findall(r"--[a-z-]+", page.stdout))
    assert "annotate" in run(js, "man", "jitscope") and "jitscope_open" in run(
        js, "man", "libjitscope"
    )


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_completion(js, one_build, shell):
    need(shell)
    prefix = install(js)
    js.environment["PATH"] = f"{prefix}/bin:{js.environment['PATH']}"
    (js.directory / ".bashrc").write_text(
        f". {prefix}/share/bash-completion/completions/jitscope; PS1='ready '"
    )
    (js.directory / ".zshrc").write_text(
        f"fpath+={prefix}/share/zsh/site-functions; autoload compinit; compinit -u; PS1='ready '"
    )
    terminal = Terminal(js, shell)
    terminal.wait_for("ready")
    terminal.press("jitscope exp", "Tab", "--fo", "Tab", "pp", "Tab", "-i prefi", "Tab")
    terminal.wait_for("jitscope export --format pprof -i prefix/")
