"""Says how each case here is saved, and what its stack is known to be from its program's source."""

import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
WORK = HERE.parent / "programs/Work.java"
SCRIPT = HERE.parent / "programs/node/replayed.js"


@dataclass
class Recipe:
    about: str
    command: list
    # Frames from the outermost on, as a shell's pattern. A tier follows its name in parentheses.
    stack: str
    instruction: str = "*"
    end: str = "complete"
    jdk: int = None
    conda: str = None  # the environment that has the program
    is_debians: bool = False
    wait: float = None  # the seconds before the search begins

    def save(self, build, path):
        """Returns whether it did."""
        with tempfile.TemporaryDirectory() as directory:
            program, *arguments = self.command
            if self.jdk:
                subprocess.run(["javac", "--release", "8", "-d", directory, WORK], check=True)
                program = jdk_home(self.jdk) / "bin/java"
            elif self.conda:
                program = Path(os.environ["JITSCOPE_TEST_RUNTIMES"], self.conda, "bin", program)
            elif not self.is_debians:
                program = build / "tests" / program
            options = ["--about", self.about, "--stack", self.stack]
            wait = self.wait or (1 if self.jdk or self.conda else 0.1)
            options += ["--instruction", self.instruction, "--after", str(wait)]
            command = [program, *(word.replace("BUILD", str(build)) for word in arguments)]
            tool = build / "tools/replay/replay"
            saving = [tool, "save", *options, path, "--", *command]
            return subprocess.run(saving, cwd=directory).returncode == 0


def jdk_home(version):
    if version == 17:
        return Path(shutil.which("javac")).resolve().parents[1]
    if version == 25:
        return Path(os.environ["JITSCOPE_TEST_JDK"])
    environment = Path(os.environ["JITSCOPE_TEST_RUNTIMES"], f"openjdk-{version}")
    return (environment / "bin/java").resolve().parents[1]


MAIN = "_start;__libc_start_main*;__libc_start_call_main;main"


def native(about, scenario, stack, instruction="*", program="native", count=0):
    return Recipe(about, [program, scenario, "600", str(count)], stack, instruction)


def jit(about, stack, instruction="*", end="complete", **settings):
    words = [f"{key.replace('_', '-')}={value}" for key, value in settings.items()]
    callers = f"{MAIN};split;call;" if end == "complete" else ""
    return Recipe(about, ["testjit", "seconds=600", *words], callers + stack, instruction, end)


W = "example.Work."
NOT_INLINED = ["-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,example.Work::*"]
AGENT = "-agentpath:BUILD/libjitscope-jvm.so=jitdump,directory=."
C1, C2 = "-XX:TieredStopAtLevel=1", "-XX:-TieredCompilation"
EXACT = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"]
FROM_JVM = "JavaCalls::call_helper;call_stub"
JAVA_MAIN = f"*clone*;start_thread;*JavaMain;*{FROM_JVM};{W}main (interpreter)"
# The compilers may have taken `repeat` over, and the method reference into it.
REPEAT = f"{JAVA_MAIN};{W}repeat (*"


def java(about, jdk, scenario, flags, stack, instruction="*"):
    command = ["java", *NOT_INLINED, *flags, "-cp", ".", "example.Work", scenario, "600"]
    return Recipe(f"JDK {jdk}: {about}", command, stack, instruction, jdk=jdk)


def hotspot(jdk):
    split = f"{W}split (interpreter);{W}hot (interpreter)"
    tiny = f"{W}calls (*);{W}tiny (C2);{W}tiny (C2)"
    recipes = {
        "interpreted": java(
            "interpreted frames", jdk, "split", ["-Xint"], f"{REPEAT};{split}", "imul *"
        ),
        "interpreter-entry": java(
            "the interpreter builds a frame, with the return address in a register",
            *(jdk, "calls", ["-Xint"], f"{REPEAT};{W}calls (interpreter);{W}tiny (interpreter)"),
            "push rax",
        ),
        "compiled": java(
            "a compiled method, from the JVM's own tables",
            *(jdk, "split", [C2, *EXACT], f"{REPEAT};{W}split (*);{W}hot (C2)"),
            "imul *",
        ),
        "prologue": java(
            "a compiled method that has not yet made room for its frame",
            *(jdk, "calls", [C2], f"{REPEAT};{tiny}"),
            "sub rsp, *",
        ),
        "epilogue": java(
            "a compiled method that has given its frame's room back",
            *(jdk, "calls", [C2], f"{REPEAT};{tiny}"),
            "pop rbp",
        ),
        "stub": java(
            "the stub through which compiled code calls the interpreter",
            *(jdk, "calls", [C2, "-XX:CompileCommand=exclude,example.Work::tiny"]),
            f"{REPEAT};{W}calls (C2*);I2C/C2I adapters",
        ),
        "native-call": java(
            "native code under a native method",
            *(jdk, "native", ["-Xint"]),
            f"{REPEAT};{W}inNative (interpreter);*;Java_java_util_zip_Deflater_deflateBytesBytes;*",
        ),
    }
    return {f"hotspot-{jdk}-{name}": recipe for name, recipe in recipes.items()}


def v8(version):
    home = "nodejs" if version == 26 else f"nodejs-{version}"

    def node(about, flags, stack, instruction="*", work=()):
        callers = "_start;*;Builtins_RunMicrotasks;Builtins_PromiseFulfillReactionJob;"
        command = ["node", *flags, str(SCRIPT), *work]
        return Recipe(f"Node {version}: {about}", command, callers + stack, instruction, conda=home)

    no_maglev = ["--no-maglev"] if version >= 24 else []
    not_optimised = ["--no-opt", *no_maglev]
    interpreted = [*not_optimised, "--no-sparkplug"]
    recipes = {
        "ignition": node(
            "a bytecode's handler, above interpreted frames",
            interpreted,
            "repeat (ignition);Mill.grind (ignition);stir (ignition);Builtins_BitwiseOrSmiHandler",
        ),
        "sparkplug": node(
            "baseline code, whose frame is made by a builtin",
            [*not_optimised, "--always-sparkplug"],
            "repeat (sparkplug);Mill.grind (sparkplug);stir (sparkplug)",
            "push rax",
        ),
        "turbofan": node("an inlined call", no_maglev, "repeat (turbofan*)*", "imul *"),
        "regexp": node(
            "a regular expression",
            interpreted,
            "repeat (ignition);*;RegExp (?:a|b)+c*",
            "cmp *",
            ["regexp"],
        ),
        "wasm": node(
            "WebAssembly", interpreted, "repeat (ignition);*countDown (*)", "j[nz]*", ["wasm"]
        ),
    }
    if version >= 24:
        recipes["maglev"] = node(
            "an inlined call", ["--no-turbofan"], "repeat (maglev*)*", "imul *"
        )
    return {f"node-{version}-{name}": recipe for name, recipe in recipes.items()}


def cpython(version):
    source = (HERE.parent / "programs/python/replayed.py").read_text()
    shape = "" if version in ("3.9", "3.10") else "Mill."
    return Recipe(
        f"Python {version}: a sort that calls back",
        ["python3", "-c", f"exec(compile({source!r}, 'replayed.py', 'exec'))"],
        f"_start;*;(top level of replayed.py) (interpreter);*{shape}grind (interpreter);"
        "*sort*;stir (interpreter)*",
        "*mul *",
        conda="python" if version == "3.14" else f"python-{version}",
    )


def interpreted(name, about, command, tier, conda, instruction="*mul *"):
    recipe = Recipe(about, command, f"*;main;*;grind (*;stir ({tier})*", instruction)
    recipe.conda = conda
    return {name: recipe}


def cruby(version, jit=None):
    source = (
        "def stir(n) = (v = 3; v = v * v & 0xffff while (n -= 1) > 0; v)\n"
        "def grind = [9000].sort_by { stir(_1) }\nloop { grind }"
    )
    return interpreted(
        f"ruby-{version}{f'-{jit}' if jit else ''}",
        f"Ruby {version}: a sort that calls back",
        ["ruby", "--disable-gems", *([f"--{jit}"] if jit else []), "-e", source],
        jit or "interpreter",
        "ruby" if version == "4.0" else f"ruby-{version}",
    )


def zend(version):
    source = (
        "function stir($n) { for ($v = 3; --$n > 0;) $v = $v * $v & 0xffff; return $v; }"
        "function grind() { array_map('stir', [9000]); } for (;;) grind();"
    )
    conda = "php" if version == "8.5" else f"php-{version}"
    about = f"PHP {version}: a map that calls back"
    return interpreted(f"php-{version}", about, ["php", "-r", source], "interpreter", conda)


def lua(conda, tier):
    source = (
        "\nlocal function stir() local v = 3 for n = 1, 9e4 do v = v * 0.5 + n end end"
        "\nlocal function grind() table.sort({2, 1}, stir) end\nwhile true do grind() end"
    )
    switch = "-jon" if tier == "trace" else "-joff"
    command = ["luajit", switch, "-e", f"loadstring([[\n{source}]])()"]
    return interpreted(f"{conda}-{tier}", "a sort that calls back", command, tier, conda, "mulsd *")


PYTHONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t"]
RECIPES = {
    **{f"python-{version}": cpython(version) for version in PYTHONS},
    **{name: case for each in ("3.2", "3.3", "3.4", "4.0") for name, case in cruby(each).items()},
    **cruby("4.0", "yjit"),
    **zend("8.1"),
    **zend("8.5"),
    **lua("luajit", "interpreter"),
    **lua("luajit-openresty", "trace"),
    "native-leaf": native("no frame pointers", "split", f"{MAIN};split;calls_hot;hot", "imul *"),
    "native-prologue": native(
        "rbp is pushed, but is still the caller's",
        *("split", f"{MAIN};split;calls_hot;hot", "mov rbp, rsp", "native_fp"),
    ),
    "native-epilogue": native(
        "the frame is gone, and rbp is the caller's again",
        *("split", f"{MAIN};split;calls_cold", "ret", "native_fp"),
    ),
    "native-recursion": native(
        "more frames than the BPF walker passes in one go",
        *("deep", f"{MAIN};deep;{'recurse;' * 40}split;calls_hot;hot"),
        count=40,
    ),
    "native-realigned": native(
        "a frame that DWARF expressions describe",
        *("realigned", f"{MAIN};realigned;split;calls_hot;hot"),
    ),
    "native-thread": native("a second thread", "threads", "*clone*;start_thread;worker;hot"),
    "native-plt": native("a linker's stub", "calls_library", f"{MAIN};calls_library;labs@plt"),
    "native-vdso": native(
        "the kernel's vdso",
        *("reads_clock", f"{MAIN};reads_clock;*clock_gettime*;*clock_gettime*"),
    ),
    "signal-raised": native(
        "a handler above a system call",
        *("signalled", f"{MAIN};signalled;*raise*;__restore_rt;on_signal;split;calls_hot;hot"),
    ),
    "signal-mid-function": native(
        "a handler above an instruction that is no return address",
        *("alarmed", f"{MAIN};alarmed;calls_cold;cold;__restore_rt;on_signal;split;calls_hot;hot"),
    ),
    "jit-frame-pointer": jit("frame pointers, and a perf map", "calls_hot;hot", announce="map"),
    "jit-prologue": jit("the first instruction", "calls_hot;hot", "push rbp"),
    "jit-epilogue": jit("the last instruction", "calls_cold;cold", "ret"),
    "jit-inferred": jit("rules from reading ahead", "calls_hot;hot", "imul *", frames="plain"),
    "jit-traced": jit("rules from the entry on", "calls_hot;hot", "imul *", frames="traceable"),
    "jit-unwind-data": jit(
        "frames that only their unwind data explains",
        *("calls_hot;hot", "imul *"),
        frames="opaque",
        unwind_data="perf",
    ),
    "jit-without-rules": jit(
        "the same frames without it, where no caller may be made up",
        *("hot", "imul *", "broken"),
        frames="opaque",
    ),
    **hotspot(17),
    **hotspot(25),
    **{
        name: recipe
        for jdk in (8, 11, 21)
        for name, recipe in hotspot(jdk).items()
        if name.endswith(("interpreted", "compiled"))
    },
    "hotspot-17-agent": java(
        "a method that the agent has announced",
        *(17, "split", [C1, AGENT]),
        f"*;JavaCalls::call_helper;call_stub;{W}main (interpreter);*;{W}split (C1);{W}hot (C1)",
        "imul *",
    ),
    "hotspot-25-initialiser": java(
        "Java under the JVM's own code, under Java",
        *(25, "initialiser", ["-Xint"]),
        f"{JAVA_MAIN};*{FROM_JVM};example.Work$Initialised.<clinit> (interpreter);"
        f"{W}repeat (*;{W}hot (interpreter)",
    ),
    **{name: recipe for version in (18, 20, 22, 24, 26) for name, recipe in v8(version).items()},
}
