"""What jitscope learns of .NET by asking it, in each version, against what the source says."""

import os
from pathlib import Path

import pytest
from containers import NEW_PIDS, need_namespaces
from harness import NOBODY, cpu_seconds, line_of, remedy, wait_until
from runtimes import CSHARP, PROGRAMS, csharp_compiler, dotnet, dotnet_home, run_assembly

K = "Shop.Kinds."
SOURCE = PROGRAMS / "Kinds.cs"


def kinds(js, version=10, debug="portable"):
    js.finish(js.spawn(*csharp_compiler("k.dll", "Kinds.cs", version), f"-debug:{debug}"))
    return run_assembly(js, "k", version)


def line_counts(js, function, measure):
    groups = js.json("report", "--group-by", "line")["groups"]
    return {each["line"]: each[measure] for each in groups if each["function"] == K + function}


@pytest.mark.parametrize("version, debug", [(8, "portable"), (9, "embedded"), (10, "portable")])
def test_methods_have_the_names_and_lines_of_their_source(js, version, debug):
    profile = js.record(*kinds(js, version, debug), 0.15)
    for caller in "Leaf", "Größen", "Main.(lambda)", "Main.Local":
        assert profile.count(K + caller, K + "Repeat", K + "Spin") > 300, caller
    assert profile.count("System.Threading.ThreadPoolWorkQueue.Dispatch") > 300  # precompiled
    assert profile.function(K + "Spin")["file"] == str(SOURCE)
    on_lines = line_counts(js, "Spin", "self")
    assert on_lines[line_of(SOURCE, "// HOT")] >= 0.9 * sum(on_lines.values())
    assert line_counts(js, "Leaf", "total")[line_of(SOURCE, "// AWAITED")] > 300
    assert js.leftovers() == []


def test_a_pdb_of_another_build_gives_no_lines(js, one_build):
    command = kinds(js)
    js.finish(js.spawn(*csharp_compiler("other.dll"), "-debug:portable"))
    os.replace(js.directory / "other.pdb", js.directory / "k.pdb")
    assert not js.record(*command, 0.02).function(K + "Spin")["file"]


def test_nothing_is_added_to_the_environment(js, one_build):
    assert "DOTNET_" not in js.run("record", "env").stdout


@pytest.mark.parametrize("where", ["here", "another user's", "container"])
def test_attach_twice_and_leave_nothing(js, where, request):
    if where != "here":
        request.getfixturevalue("root_only")
        need_namespaces()
    user = dict(user=NOBODY, group=NOBODY) if where == "another user's" else {}
    js.environment["TMPDIR"] = str(js.directory)  # where it puts its socket
    process = js.spawn(*(NEW_PIDS if where == "container" else []), *dotnet(js), 100, **user)
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    wait_until(lambda: where != "container" or children.read_text())
    pid = int(children.read_text()) if where == "container" else process.pid
    wait_until(lambda: cpu_seconds(pid) > 0.5)

    def sessions():
        names = (path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/comm"))
        return sum("EventPipe" in name for name in names)

    before = sessions()
    for _ in range(2):
        (js.directory / "jitscope.data").unlink(missing_ok=True)
        js.record_for_cpu_time(pid, 0.5)
        profile = js.load()
        assert profile.count(*CSHARP) >= 0.99 * profile.count(CSHARP[-1]) > 600
    wait_until(lambda: sessions() == before)
    assert process.poll() is None and js.leftovers() == []


def test_without_its_socket_the_warning_names_a_switch_that_works(js, one_build):
    js.environment["DOTNET_EnableDiagnostics_IPC"] = "0"
    profile = js.record(*dotnet(js), 0.2)
    assert "diagnostics socket" in profile.warnings and profile.count(CSHARP[-1]) == 0
    profile = js.record("env", *remedy(profile, "does not announce"), *dotnet(js), 0.2)
    assert profile.count(CSHARP[-1]) > 300 and "does not announce" not in profile.warnings


def test_a_single_file_bundle(js, one_build):
    (js.directory / "nuget.config").write_text(
        "<configuration><packageSources><clear/></packageSources></configuration>"
    )
    # These analysers, and the trimmer, would have to be downloaded.
    (js.directory / "k.csproj").write_text(
        f"""<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup>
        <OutputType>Exe</OutputType><TargetFramework>net10.0</TargetFramework>
        <PublishSingleFile>true</PublishSingleFile><SelfContained>false</SelfContained>
        <RuntimeIdentifier>linux-x64</RuntimeIdentifier><NuGetAudit>false</NuGetAudit>
        <EnableSingleFileAnalyzer>false</EnableSingleFileAnalyzer>
        <_RequiresILLinkPack>false</_RequiresILLinkPack>
        </PropertyGroup><ItemGroup><Compile Include="{SOURCE}"/></ItemGroup></Project>"""
    )
    js.environment.update(DOTNET_ROOT=str(dotnet_home(10)), DOTNET_CLI_HOME=str(js.directory))
    js.environment.update(DOTNET_CLI_TELEMETRY_OPTOUT="1", TMPDIR=str(js.directory))
    js.environment.update(DOTNET_SYSTEM_GLOBALIZATION_INVARIANT="1")
    publish = ["publish", "-o", "out", "--disable-build-servers"]
    js.finish(js.spawn(dotnet_home(10) / "dotnet", *publish))
    profile = js.record("out/k", 0.05)
    assert profile.count(K + "Repeat", K + "Spin") > 400
    assert profile.function(K + "Spin")["file"] == str(SOURCE)
