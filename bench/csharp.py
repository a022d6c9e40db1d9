"""The C# compiler, and a real source tree for it."""

import os
import subprocess
import sys
from pathlib import Path

from harness import ROOT, Bench, Command


def fetch_sources() -> Path:
    """dnlib, which has 100,000 lines, from wherever apt gets Debian's packages."""
    home = ROOT / "build/bench-dnlib"
    if not [*home.glob("dnlib-*/src")]:
        (home / "lists/partial").mkdir(parents=True, exist_ok=True)
        listing = ["apt-get", "indextargets", "--format", "deb-src $(REPO_URI) $(RELEASE) main"]
        lines = subprocess.check_output([*listing, "Origin: Debian"], text=True).splitlines()
        (home / "sources.list").write_text("\n".join(set(lines)))
        places = {
            "Etc::SourceList": "sources.list",
            "Etc::SourceParts": "none",
            "State::Lists": "lists",
            "Cache": ".",
        }
        apt = ["apt-get", "-qq", *(f"-oDir::{key}={home / name}" for key, name in places.items())]
        for step in ["update"], ["source", "dnlib"]:
            subprocess.run([*apt, *step], cwd=home, check=True, capture_output=True)
    return next(home.glob("dnlib-*/src"))


def compiler_command(bench: Bench) -> Command:
    bench.clear()
    home = Path(os.environ.get("JITSCOPE_TEST_RUNTIMES", "/nonexistent"), "dotnet-sdk/lib/dotnet")
    if not home.exists():
        sys.exit("This benchmark needs the .NET SDK. Set JITSCOPE_TEST_RUNTIMES, as .ci/run does.")
    options = ["-target:library", "-unsafe", "-optimize", "-warn:0", "-define:NETSTANDARD2_0"]
    references = home.glob("packs/Microsoft.NETCore.App.Ref/*/ref/*/*.dll")
    inputs = [*(f"-r:{path}" for path in references), *map(str, fetch_sources().rglob("*.cs"))]
    (bench.directory / "arguments").write_text("\n".join([*options, "-out:out.dll", *inputs]))
    return [
        str(home / "dotnet"),
        str(next(home.glob("sdk/*/Roslyn/bincore/csc.dll"))),
        "@arguments",
    ]
