"""Checks that the C sources keep to the structure that docs/architecture.md describes.

Usage: check_structure.py [DIRECTORY], where the default is this project's src.
"""

import graphlib
import posixpath
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

# Each folder includes only from itself and from those before it.
ORDER = """base arch/common arch/ARCH arch formats symbols unwind bpf profile target
    runtimes/common runtimes/NAME runtimes/NAME/ARCH runtimes/NAME/agent runtimes capture jitcode
    process stackwalk pipeline session import views exports tui inspect push cli""".split()
ARCH_LAYERS = {"arch/common", "arch/ARCH", "arch"}

# What runs inside other people's processes, or in the kernel, takes as little as it can.
GUESTS: dict[str, set[str]] = {
    "lib": {"base", "formats", *ARCH_LAYERS},
    "lib_object": {"base", "formats", "symbols", "lib"},
    "runtimes/NAME/agent": {"base", "formats", "runtimes/NAME"},
    "archive": set(),
}
BPF_PROGRAM_TAKES = {"bpf", "formats", "unwind", *ARCH_LAYERS}

# Views read only the profile, so that they work on any machine.
VIEWS = {"views", "exports", "tui"}
RECORDER = {"target", *ORDER[ORDER.index("capture") : ORDER.index("import") + 1]}

RUNTIME_TABLE = "runtimes/table.c"
ARCH_CHOOSERS = {"arch/host.h", "arch/table.c"}
PROCESSOR_NAMES = re.compile(
    r"\b(?:Zydis|ZYDIS_|EM_X86_64|R_X86_64_|CS_ARCH_|EM_AARCH64|R_AARCH64_)\w*"
)

RUNTIME_ALIASES = set(
    """jvm jvmti jdk openjdk java v8 nodejs cpython jsc javascriptcore clr coreclr yjit zjit
    opcache zend postgresql""".split()
)
# A tree has nodes too, so that word counts only in these forms.
NODE_IN_CODE = re.compile(r"\bnode_(?:runtime|js)\b")
NODE_IN_STRING = re.compile(r'\bNode\b|\bNODE_|["/]node"|\bnode(?:\.js| -)')
NOT_RUNTIMES = re.compile(r"-k mono\b|JavaScript(?!Core)")
HELP_EXAMPLE = re.compile(r'"  (?:\S.* )?jitscope ')

PROCESS_HANDLE = "target/process_handle.c"
PROCESS_CALLS = re.compile(
    r"\b(?:SYS_|__NR_)?(?:process_vm_(?:read|write)v|pidfd_send_signal)\b"
    r"|\b(?:t?g?kill|killpg|sigqueue)(?=\s*\()|\b(?:SYS_|__NR_)t?g?kill\b"
)
# These reach only the caller's own process or child, or ask whether a pid is taken.
OWN_PROCESS_CALLS = {
    "lib": {"process_vm_readv", "kill"},
    "runtimes/NAME/agent": {"process_vm_readv"},
    "cli/top.c": {"kill"},
}

TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*|/\*.*?\*/)
      | ^[ \t]*\#[ \t]*include[ \t]*(?P<include>"[^"\n]*"|<[^>\n]*>)
      | (?P<string>"(?:\\.|[^"\\\n])*")
      | '(?:\\.|[^'\\\n])*'
      | (?P<code>\w+(?:\s*\()?)""",
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)

Problems = Iterator[str]


@dataclass(frozen=True)
class Folder:
    path: str
    layer: str  # as ORDER spells it
    runtime: str | None = None
    arch: str | None = None


@dataclass(frozen=True)
class Token:
    place: str
    text: str


class Source:
    def __init__(self, path: str, folder: Folder, text: str) -> None:
        self.path, self.folder, self.text = path, folder, text
        self.tokens: dict[str | None, list[Token]] = defaultdict(list)
        line, counted = 1, 0
        for match in TOKEN.finditer(text):
            line += text.count("\n", counted, match.start())
            counted = match.start()
            token = Token(f"{path}:{line}", match[match.lastgroup or 0])
            self.tokens[match.lastgroup].append(token)


class Tree:
    def __init__(self, root: Path) -> None:
        self.runtimes = {path.name for path in root.glob("runtimes/*") if path.is_dir()}
        self.arches = {path.name for path in root.glob("arch/*") if path.is_dir()}
        self.runtimes.discard("common")
        self.arches.discard("common")
        self.sources: dict[str, Source] = {}
        for file in sorted(root.rglob("*.[ch]")):
            path = file.relative_to(root).as_posix()
            self.sources[path] = Source(path, self.folder_of(path), file.read_text())

    def folder_of(self, file: str) -> Folder:
        path = posixpath.dirname(file)
        parts = path.split("/")
        runtime = arch = None
        if parts[0] == "runtimes" and parts[1:] and parts[1] in self.runtimes:
            runtime, parts[1] = parts[1], "NAME"
        if parts[-1] in self.arches:
            arch, parts[-1] = parts[-1], "ARCH"
        return Folder(path, "/".join(parts), runtime, arch)

    def includes(self, source: Source) -> Iterator[tuple[str, "Source"]]:
        """Each of the tree's files that it includes, in any spelling, and where it does so."""
        for token in source.tokens["include"]:
            name = token.text[1:-1]
            beside = [posixpath.join(source.folder.path, name)] if token.text[0] == '"' else []
            for path in [posixpath.normpath(each) for each in (*beside, name)]:
                if path in self.sources:
                    yield token.place, self.sources[path]
                    break


def is_listed(folder: Folder) -> bool:
    return folder.layer in ORDER or folder.layer in GUESTS


def objection(source: Source, other: Folder) -> str | None:
    own = source.folder
    if own == other or not is_listed(own):
        return None
    if other.runtime and own.runtime != other.runtime and source.path != RUNTIME_TABLE:
        return "it is another runtime's" if own.runtime else "generic code knows no runtime"
    if other.layer == "arch/ARCH" and own.arch != other.arch and source.path not in ARCH_CHOOSERS:
        return "it is particular to one processor"
    if own.arch and other.arch and own.arch != other.arch:
        return "it is another processor's"
    if own.layer in GUESTS:
        return None if other.layer in GUESTS[own.layer] else "this runs in other people's processes"
    if own.layer in VIEWS and other.layer in RECORDER:
        return "views read only the profile"
    if other.layer not in ORDER[: ORDER.index(own.layer)]:
        return "it does not come earlier in the order"
    return None


def check_folders(tree: Tree) -> Problems:
    for source in tree.sources.values():
        if not is_listed(source.folder):
            yield f"{source.path}: its folder is not listed in {Path(__file__).name}"
        for place, included in tree.includes(source):
            if reason := objection(source, included.folder):
                yield f"{place}: may not include {included.path}: {reason}"


def check_bpf_programs(tree: Tree) -> Problems:
    """A program's headers lie among the recorder's, so all that it reaches is followed."""
    reached = [source for source in tree.sources.values() if source.path.endswith(".bpf.c")]
    for source in reached:
        for place, included in tree.includes(source):
            if included.folder.layer not in BPF_PROGRAM_TAKES:
                yield f"{place}: may not include {included.path}: this runs in the kernel"
            elif included not in reached:
                reached.append(included)


def find_cycles(tree: Tree, kind: str, group_of: Callable[[Source], str]) -> Problems:
    graph: dict[str, list[str]] = defaultdict(list)
    for source in tree.sources.values():
        for _, included in tree.includes(source):
            if group_of(included) not in (group_of(source), *graph[group_of(source)]):
                graph[group_of(source)].append(group_of(included))
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
            yield f"{cycle[0]}: a cycle of {kind}: {' -> '.join(cycle)}"
            graph[cycle[0]].remove(cycle[1])


def check_cycles(tree: Tree) -> Problems:
    yield from find_cycles(tree, "folders", lambda source: source.folder.path)
    yield from find_cycles(tree, "units", lambda source: posixpath.splitext(source.path)[0])


def words_in(text: str) -> set[str]:
    """`libjvm`, `HotSpot`, `is_python3` and `JavaThread` each give a runtime's name."""
    words = set()
    for run in re.findall(r"[A-Za-z0-9]+", re.sub(r"\\.", " ", text)):
        parts = re.findall(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*", run)
        for word in map(str.lower, [run, *parts, *map("".join, zip(parts, parts[1:]))]):
            words |= {word, word.rstrip("0123456789"), word.removeprefix("lib")}
    return words


def check_runtime_names(tree: Tree) -> Problems:
    names = (tree.runtimes | RUNTIME_ALIASES) - {"node"}
    for source in tree.sources.values():
        if source.folder.runtime or source.path == RUNTIME_TABLE:
            continue
        for kind, node in ("code", NODE_IN_CODE), ("string", NODE_IN_STRING):
            for token in source.tokens[kind]:
                if source.folder.layer == "cli" and HELP_EXAMPLE.match(token.text):
                    continue
                found = words_in(NOT_RUNTIMES.sub("", token.text)) & names
                for name in sorted(found | ({"node"} if node.search(token.text) else set())):
                    yield f"{token.place}: generic code names a runtime: {name}"


def check_processor_names(tree: Tree) -> Problems:
    for source in tree.sources.values():
        for token in [] if source.folder.arch else source.tokens["include"] + source.tokens["code"]:
            if found := PROCESSOR_NAMES.search(token.text):
                yield f"{token.place}: {found[0]} is particular to one processor"


def check_process_calls(tree: Tree) -> Problems:
    for source in tree.sources.values():
        allowed = OWN_PROCESS_CALLS.get(source.path) or OWN_PROCESS_CALLS.get(source.folder.layer)
        for token in [] if source.path == PROCESS_HANDLE else source.tokens["code"]:
            if (found := PROCESS_CALLS.match(token.text)) and found[0] not in (allowed or ()):
                yield f"{token.place}: {found[0]} belongs in {PROCESS_HANDLE}"


def check_headers(tree: Tree) -> Problems:
    for source in tree.sources.values():
        if source.path.endswith(".h") and not source.text.startswith(("//", "/*")):
            yield f"{source.path}:1: a header opens with a comment that gives its purpose"


CHECKS = [
    check_folders,
    check_bpf_programs,
    check_cycles,
    check_runtime_names,
    check_processor_names,
    check_process_calls,
    check_headers,
]


def main() -> int:
    root = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parents[1] / "src"
    tree = Tree(root)
    if not tree.sources:
        sys.exit(f"{root} has no C sources")
    problems = [problem for check in CHECKS for problem in check(tree)]
    for problem in problems:
        print(f"{root.name}/{problem}", file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
