"""The lint of the sources' structure, on a small tree with one fault planted at a time."""

import subprocess
import sys

import pytest
from harness import TESTS

HEADERS = """base/a base/b arch/host arch/common/a arch/x86_64/a arch/aarch64/a formats/a symbols/a
    bpf/a target/a runtimes/common/a runtimes/hotspot/a runtimes/hotspot/x86_64/a
    runtimes/hotspot/agent/a runtimes/node/a runtimes/mono/a runtimes/newlang/a process/a import/a
    views/a lib/a""".split()
# All of this comes close to a rule, and is allowed.
SOUND = {
    **{f"{name}.h": "// Its purpose.\n" for name in HEADERS},
    "base/a.c": '#include "base/a.h"\n#include "base/b.h"',
    "arch/host.h": '// Its purpose.\n#include "arch/x86_64/a.h"',
    "arch/table.c": '#include "arch/aarch64/a.h"',
    "arch/x86_64/a.c": "#include <Zydis/Zydis.h>\nint machine = EM_X86_64;",
    "bpf/walker.bpf.c": '#include "bpf/a.h"\n#include "arch/host.h"',
    "target/process_handle.c": "process_vm_readv(); syscall(SYS_pidfd_send_signal);",
    "runtimes/table.c": '#include "runtimes/node/a.h"\nint hotspot_runtime;',
    "runtimes/hotspot/a.c": '#include "runtimes/hotspot/a.h"\nchar *jvm = "Java";',
    "runtimes/hotspot/x86_64/a.c": '#include "arch/x86_64/a.h"\n#include "runtimes/hotspot/a.h"',
    "runtimes/hotspot/agent/a.c": '#include "runtimes/hotspot/a.h"',
    "process/a.c": '// HotSpot\n/* kill(\n#include "views/a.h" */ char *s = "process_vm_readv";',
    "views/a.c": 'struct tree_node *node; int monotonic, bunch; char *s = "a node; perf -k mono";',
    "lib/a.c": "process_vm_readv(); kill(pid, 0);",
    "cli/top.c": 'kill(child, 15); char *help = "  jitscope top -- node a.js | java\\n";',
}


def lint(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    command = [sys.executable, TESTS.parent / "tools/check_structure.py", directory]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == bool(result.stderr) and "Traceback" not in result.stderr
    return result.stderr


def test_a_sound_tree_passes(tmp_path):
    assert lint(tmp_path, SOUND) == ""


@pytest.mark.parametrize(
    "file, text, complaint",
    [
        ("base/c.c", '#include "formats/a.h"', "c.c:1: may not include formats/a.h"),
        ("base/c.c", '#include "../formats/a.h"', "does not come earlier"),
        ("base/c.c", "#include <formats/a.h>", "does not come earlier"),
        ("cli/c.c", '#include "lib/a.h"', "does not come earlier"),
        ("runtimes/hotspot/c.c", '#include "runtimes/hotspot/agent/a.h"', "does not come earlier"),
        ("runtimes/hotspot/c.c", '#include "runtimes/hotspot/x86_64/a.h"', "a cycle of folders"),
        ("misc/c.c", "", "not listed"),
        ("runtimes/node/misc/c.c", "", "not listed"),
        ("base/b.c", '#include "base/a.h"', "a cycle of units"),
        ("views/c.c", '#include "target/a.h"', "only the profile"),
        ("tui/c.c", '#include "import/a.h"', "only the profile"),
        ("lib/c.c", '#include "symbols/a.h"', "other people's processes"),
        ("runtimes/hotspot/agent/c.c", '#include "target/a.h"', "other people's processes"),
        ("bpf/a.h", '// Its purpose.\n#include "base/a.h"', "a.h:2: may not include base/a.h"),
        ("runtimes/node/c.c", '#include "runtimes/hotspot/a.h"', "another runtime's"),
        ("process/c.c", '#include "runtimes/hotspot/a.h"', "knows no runtime"),
        ("process/c.c", "\nbool is_jvm;", "c.c:2: generic code names a runtime: jvm"),
        ("process/c.c", "int NEWLANG_LIMIT;", "runtime: newlang"),
        ("process/c.c", "use(&node_runtime);", "runtime: node"),
        ("process/c.c", 'is(name, "node");', "runtime: node"),
        ("process/c.c", 'f(\'"\', "http://x\\nHotSpot");', "runtime: hotspot"),
        ("runtimes/common/c.c", 'open("libv8.so");', "runtime: v8"),
        ("cli/c.c", 'puts("Start Mono again.");', "runtime: mono"),
        ("process/c.c", '#include "arch/x86_64/a.h"', "one processor"),
        ("runtimes/hotspot/c.c", '#include "arch/x86_64/a.h"', "one processor"),
        ("runtimes/hotspot/x86_64/c.c", '#include "arch/aarch64/a.h"', "one processor"),
        ("views/c.c", "#include <Zydis/Zydis.h>", "Zydis is particular"),
        ("symbols/c.c", "int a = EM_X86_64;", "EM_X86_64 is particular"),
        ("symbols/c.c", "int a = R_X86_64_PC32;", "R_X86_64_PC32 is particular"),
        ("target/c.c", "process_vm_readv(pid);", "process_vm_readv belongs in"),
        ("cli/top.c", "syscall(SYS_pidfd_send_signal);", "pidfd_send_signal belongs in"),
        ("runtimes/hotspot/c.c", "kill(pid, 3);", "kill belongs in"),
        ("base/c.h", "#pragma once\n// Too late.", "opens with a comment"),
    ],
)
def test_a_fault_is_reported(tmp_path, file, text, complaint):
    assert complaint in lint(tmp_path, {**SOUND, file: text})
