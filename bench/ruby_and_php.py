"""Debian's Ruby and PHP, each beside the profiler that runs inside it."""

import os
import re
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from cpython import Pair
from harness import Bench

RDOC = """
require 'rdoc/rdoc'
require 'stackprof'
library = RbConfig::CONFIG['rubylibdir']
def document(sources) = RDoc::RDoc.new.document(['-q', '-o', "doc#{$$}", *sources])
result = StackProf.run(mode: :cpu, raw: true, ignore_gc: true) do
  document(%w[rdoc net rubygems].map { |name| "#{library}/#{name}" })
end
raw = result[:raw]
File.open('peer', 'w') do |file|
  until raw.empty?
    frames = raw.shift(raw.shift).map { |id| result[:frames][id] }
    names = frames.reject { |frame| frame[:file] =~ /^<(cfunc|internal)/ }.map { _1[:name] }
    file.puts "#{names.join(';')} #{raw.shift}"
  end
end
"""
PARSER = """<?php
require 'PhpParser/autoload.php';
function reformat(string $path): string {
    $parser = (new PhpParser\\ParserFactory)->create(PhpParser\\ParserFactory::PREFER_PHP7);
    $traverser = new PhpParser\\NodeTraverser;
    $traverser->addVisitor(new PhpParser\\NodeVisitor\\NameResolver);
    $tree = $traverser->traverse($parser->parse(file_get_contents($path)));
    return (new PhpParser\\PrettyPrinter\\Standard)->prettyPrintFile($tree);
}
$profiler = new ExcimerProfiler;
$profiler->setPeriod(0.001);
$profiler->start();
array_map('reformat', glob('/usr/share/php/PhpParser/*.php'));
$profiler->stop();
file_put_contents(__DIR__ . '/peer', $profiler->getLog()->formatCollapsed(), FILE_APPEND);
"""
POOL = "[global]\nerror_log=/dev/null\n[pool]\nlisten={}\npm=static\npm.max_children=1\n"
MODES = "bpf", "dwarf"


def below(
    root: str, stacks: Counter[tuple[str, ...]], rename: Callable[[str], str]
) -> Counter[tuple[str, ...]]:
    """Keeps what ran in `root`, with one spelling of each name."""
    kept: Counter[tuple[str, ...]] = Counter()
    for stack, count in stacks.items():
        names = tuple(rename(name) for name in stack if not name.startswith("["))
        if root in names:
            kept[names[names.index(root) :]] += count
    return kept


def peers_stacks(bench: Bench) -> Counter[tuple[str, ...]]:
    stacks: Counter[tuple[str, ...]] = Counter()
    for line in (bench.directory / "peer").read_text().splitlines():
        stack, count = line.rsplit(" ", 1)
        stacks[tuple(stack.split(";"))] += int(count)
    return stacks


def ruby_name(name: str) -> str:
    """stackprof counts a block for its method."""
    return re.sub(r"^(?:(?:block|rescue|ensure) (?:\(.*?\) )?in )*(?:Object#)?", "", name)


def beside_stackprof(bench: Bench) -> Iterator[Pair]:
    for mode in MODES:
        bench.clear()
        bench.output(bench.jitscope("record", "--unwind", mode, "/usr/bin/ruby", "-e", RDOC))
        yield (
            f"RDoc, `{mode}`, against stackprof",
            below("document", bench.folded("--frames", "language"), ruby_name),
            below("document", peers_stacks(bench), ruby_name),
        )


def php_name(name: str) -> str:
    return "{closure}" if "{closure" in name else "(top level)" if "." in name else name


def send_requests(socket: Path, script: Path, seconds: int) -> None:
    variables = {**os.environ, "SCRIPT_FILENAME": str(script), "REQUEST_METHOD": "GET"}
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        client = ["cgi-fcgi", "-bind", "-connect", str(socket)]
        subprocess.run(client, env=variables, stdin=subprocess.DEVNULL, capture_output=True)


def beside_excimer(bench: Bench) -> Iterator[Pair]:
    for mode in MODES:
        bench.clear()
        socket, script, pool = (bench.directory / name for name in ("fpm", "index.php", "pool"))
        script.write_text(PARSER)
        pool.write_text(POOL.format(socket))
        server = [str(next(Path("/usr/sbin").glob("php-fpm8*"))), "-F", "-R", "-y", str(pool)]
        command = bench.jitscope("record", "-q", "--unwind", mode, "--", *server)
        with subprocess.Popen(command, cwd=bench.directory) as recorder:
            send_requests(socket, script, 20)
            recorder.send_signal(signal.SIGTERM)
        yield (
            f"PHP-Parser under FPM, `{mode}`, against Excimer",
            below("reformat", bench.folded("--frames", "language"), php_name),
            below("reformat", peers_stacks(bench), php_name),
        )
