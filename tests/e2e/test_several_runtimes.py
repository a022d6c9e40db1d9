"""One process may hold several runtimes."""

import shutil
from pathlib import Path

from harness import TESTS, need
from runtimes import python


def test_a_jvm_in_python(js):
    need("javac")
    js.finish(js.spawn("javac", "-d", ".", TESTS / "programs/Work.java"))
    libjvm = Path(shutil.which("javac")).resolve().parents[1] / "lib/server/libjvm.so"
    # So one Java frame is interpreted, and the next is compiled.
    (js.directory / "commands").write_text("quiet\nexclude example/Work.split\n")
    js.environment["JAVA_TOOL_OPTIONS"] = "-XX:CompileCommandFile=commands"
    # With copies of the stack, only Python's own trampolines are of the sample's moment.
    options = ["--setup"] if js.unwind == "dwarf" else []
    profile = js.record(python(), js.program("hosts_jvm.py"), libjvm, 0.8, options=options)

    assert profile.function("in_python")["file"].endswith("hosts_jvm.py")
    assert profile.function("example.Work.split")["file"].endswith("Work.java")
    for chain in [("drive", "in_python"), ("drive", "calls_java", "example.Work.split")]:
        called = profile.only_complete().where(
            lambda stack: tuple(name for name in stack if name in chain) == chain
        )
        assert called.count(chain[-1]) >= 0.97 * profile.count(chain[-1]) > 1000
    profile.assert_callers("example.Work.split", "example.Work.hot")
    assert js.leftovers() == []
