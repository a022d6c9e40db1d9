<?php
// Calls `spin` in each way that PHP has, and prints the backtraces that PHP itself sees there.
// Usage: SECONDS, for each.

const ROUNDS = 3;

function now(): float
{
    $usage = getrusage();
    $seconds = $usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec'];
    return $seconds + ($usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec']) / 1e6;
}

function spin(int $turns): int
{
    if ($turns === 1) {
        $GLOBALS['traces'][] = array_map(fn($call) => ['', $call['line'] ?? 0], debug_backtrace());
    }
    $value = 3;
    while (--$turns > 0) $value = ($value * $value + $turns) & 0xffff; // HOT
    return $value;
}

function repeat(): int
{
    $finish = now() + (float) $GLOBALS['argv'][1] / ROUNDS;
    for ($turns = 1; now() < $finish; $turns = 300000) {
        spin($turns);
    }
    return 0;
}

class Shape
{
    public function __construct()
    {
        repeat();
    }

    public static function größe(): void
    {
        repeat();
    }

    public function __get(string $name): int
    {
        return repeat();
    }
}

function by_key(): int
{
    return repeat();
}

function sorts(array $items): void
{
    usort($items, 'by_key');
}

function numbers(): Generator
{
    yield repeat();
}

function generates(): void
{
    iterator_to_array(numbers());
}

function in_fiber(): void
{
    repeat();
}

// Each kind comes up in several rounds, so that a pause of the recorder cannot hide one.
for ($round = 0; $round < ROUNDS; $round++) {
    $shape = new Shape();
    Shape::größe();
    $shape->missing;
    sorts([2, 1]);
    generates();
    (function () { // CLOSURE
        repeat();
    })();
    (new Fiber('in_fiber'))->start();
}
echo json_encode($traces);
