"""The versions of Node, and the real programs that they are measured on."""

import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT, Bench, Command
from overhead import tsc_command

PACKAGES = ROOT / "build/bench-tools/node_modules"
ATTACH_DELAY = 0.5

JEST_TEST = """
import { marked } from 'marked';

describe.each([...Array(40).keys()])('a list of %i', (length) => {
  const items = Array.from({ length: length + 1 }, (_, i) => `item *${i}*`);
  const text = items.map((item) => `- ${item}`).join('\\n');
  test('has its items', () => {
    expect(marked.lexer(text)[0].items).toMatchObject(items.map((text) => ({ text })));
  });
  test('is rendered', async () => {
    const render = jest.fn(async () => marked.parse(text));
    await expect(render()).resolves.toContain(`<em>${length}</em>`);
  });
});
"""


def versions() -> Iterator[tuple[str, str]]:
    """Those that .ci/run installs, or else the one on the PATH."""
    found = Path(os.environ.get("JITSCOPE_TEST_RUNTIMES", "/nonexistent")).glob("nodejs*/bin/node")
    named = {}
    for node in [str(each) for each in found] or [shutil.which("node") or "node"]:
        named[f"Node {subprocess.check_output([node, '-v'], text=True)[1:3]}"] = node
    return iter(sorted(named.items()))


def wait_for_exit(process: subprocess.Popen[str]) -> None:
    process.communicate()


def send_requests(process: subprocess.Popen[str]) -> None:
    assert process.stdout
    url = f"http://127.0.0.1:{int(process.stdout.readline())}/articles?count=3"
    subprocess.run(["wrk", "-t1", "-c16", "-d8", url], check=True, stdout=subprocess.DEVNULL)
    process.communicate()


@dataclass
class Program:
    name: str
    arguments: Command
    drive: Callable[[subprocess.Popen[str]], None] = wait_for_exit

    def record(self, bench: Bench, how: str, node: Command, options: Command) -> float:
        """Returns the time on the monotonic clock at which the recording began."""
        record = bench.jitscope("record", *options)
        command = [*([*record, "--"] if how == "launched" else []), *node, *self.arguments]
        quiet, pipe = subprocess.DEVNULL, subprocess.PIPE
        process = subprocess.Popen(
            command, cwd=bench.directory, stdin=pipe, stdout=pipe, stderr=quiet, text=True
        )
        if how == "launched":
            self.drive(process)
            return 0
        time.sleep(ATTACH_DELAY)
        began = time.monotonic()
        with subprocess.Popen([*record, "-p", str(process.pid)], cwd=bench.directory, stderr=quiet):
            self.drive(process)
        return began


def real_programs(bench: Bench) -> list[Program]:
    bench.clear()
    (bench.directory / "node_modules").symlink_to(PACKAGES)
    (bench.directory / "package.json").write_text("{}")
    (bench.directory / ".babelrc").write_text(
        '{"plugins": ["@babel/plugin-transform-modules-commonjs"]}'
    )
    for number in range(25):
        (bench.directory / f"lists{number}.test.js").write_text(JEST_TEST)
    shutil.copy(ROOT / "bench/service.ts", bench.directory)
    esbuild = str(ROOT / "build/node-tools/node_modules/.bin/esbuild")
    options = ["--bundle", "--platform=node", "--sourcemap", "--outfile=dist/service.js"]
    bench.output([esbuild, *options, "service.ts"])
    return [
        Program("tsc", tsc_command()[1:]),
        Program("Jest", [str(PACKAGES / "jest/bin/jest.js"), "--runInBand", "--no-cache"]),
        Program("HTTP service", ["dist/service.js"], send_requests),
    ]
