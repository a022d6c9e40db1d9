"""Where each runtime is, and how it runs its 75/25 workload.

JITSCOPE_TEST_RUNTIMES names a directory with one conda-forge environment for each package.
"""

import json
import os
import shutil
import subprocess
import time
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Callable

from harness import TESTS, missing

PROGRAMS = TESTS / "programs"
PHP_JIT = ["-d", "opcache.enable_cli=1", "-d", "opcache.jit_buffer_size=16M"]


def debian(program):
    return Path(shutil.which(program, path="/usr/bin") or missing(program))


def conda(package, program):
    path = Path(os.environ.get("JITSCOPE_TEST_RUNTIMES", "/nonexistent"), package, program)
    return path if path.exists() else missing(f"conda-forge's {package}")


def python():
    return conda("python", "bin/python3.14")


def ruby():
    return conda("ruby", "bin/ruby")


def bun(js):
    js.program("bun_threads.js")
    return [conda("bun", "bin/bun"), js.program("split.js")]


def erlang(js, erl):
    js.finish(js.spawn(erl.with_name("erlc"), "-Werror", PROGRAMS / "split.erl"))
    return [erl, "-noshell", "-run", "split", "main"]


def php(js, program, mode):
    script = js.program("split.php")
    # PHP does not compile a file that was written in the last two seconds.
    os.utime(script, (time.time() - 60,) * 2)
    return [program, *PHP_JIT, "-d", f"opcache.jit={mode}", script]


def mono(js):
    js.finish(js.spawn(debian("mcs"), "-o+", "-warnaserror", "-out:s.exe", PROGRAMS / "Split.cs"))
    return [debian("mono"), "s.exe"]


def dotnet_home(version):
    return conda("dotnet-sdk" if version == 10 else f"dotnet-runtime-{version}", "lib/dotnet")


def run_assembly(js, name, version=10):
    framework = {"name": "Microsoft.NETCore.App", "version": f"{version}.0.0"}
    options = {"runtimeOptions": {"framework": framework}}
    (js.directory / f"{name}.runtimeconfig.json").write_text(json.dumps(options))
    return [dotnet_home(version) / "dotnet", f"{name}.dll"]


def csharp_compiler(output, source="Split.cs", version=10):
    """The SDK's own compiler needs no NuGet."""
    home = conda("dotnet-sdk", "lib/dotnet")
    (compiler,) = home.glob("sdk/*/Roslyn/bincore/csc.dll")
    (framework,) = dotnet_home(version).glob("shared/Microsoft.NETCore.App/*")
    names = ["System.Runtime", "System.Private.CoreLib", "System.Runtime.InteropServices"]
    options = ["-nologo", "-o+", "-warnaserror", *(f"-r:{framework}/{name}.dll" for name in names)]
    return [home / "dotnet", compiler, *options, f"-out:{output}", PROGRAMS / source]


@lru_cache
def dotnet_assembly(build):
    path = build / f"tests/Split-{os.getpid()}.dll"
    subprocess.run(csharp_compiler(path), check=True)
    assembly = path.read_bytes()
    path.unlink()
    return assembly


def dotnet(js):
    (js.directory / "s.dll").write_bytes(dotnet_assembly(js.build))
    return run_assembly(js, "s")


@dataclass
class Runtime:
    command: Callable  # all but the seconds
    switch: str
    hot: tuple = ("drive", "calls_hot", "hot")
    tier: str = None  # the hottest

    @property
    def cold(self):
        return tuple(name.replace("hot", "cold").replace("Hot", "Cold") for name in self.hot)


CSHARP = ("Split.Main", "Split.Drive", "Split.CallsHot", "Split.Hot")
ERLANG = ("split:main/1", "split:drive/3", "split:calls_hot/1", "split:hot/2")
RUNTIMES = {
    # `drive` is interpreted for a while, and has no name until then.
    "bun": Runtime(bun, "BUN_JSC_useJITDump=1", ("callsHot", "hot"), "ftl"),
    "python": Runtime(lambda js: [python(), js.program("split.py")], "PYTHONPERFSUPPORT=1"),
    "dotnet": Runtime(dotnet, None, CSHARP, "OptimizedTier1"),
    "julia": Runtime(
        lambda js: [conda("julia", "bin/julia"), js.program("split.jl")], "ENABLE_GDBLISTENER=1"
    ),
    "erlang-25": Runtime(lambda js: erlang(js, debian("erl")), "+JPperf true", ERLANG),
    "erlang-29": Runtime(lambda js: erlang(js, conda("erlang", "bin/erl")), "+JPperf true", ERLANG),
    "php-8.2": Runtime(lambda js: php(js, debian("php"), "function"), None, tier="jit"),
    "php-8.5": Runtime(lambda js: php(js, conda("php", "bin/php"), "tracing"), None, tier="jit"),
    "yjit": Runtime(lambda js: [ruby(), "--yjit", js.program("split.rb")], None, tier="yjit"),
    "zjit": Runtime(lambda js: [ruby(), "--zjit", js.program("split.rb")], None, tier="zjit"),
    "luajit": Runtime(lambda js: [debian("luajit"), js.program("split.lua")], None, tier="trace"),
    "mono": Runtime(mono, "--jitmap", CSHARP),
}
