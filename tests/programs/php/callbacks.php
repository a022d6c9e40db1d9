<?php
// Native code calls PHP functions, two deep, and they return at once. Usage: SECONDS

function inner(int $value): int
{
    return $value + 1;
}

function outer(array $row): array
{
    return array_map('inner', $row);
}

$rows = array_fill(0, 100, range(1, 100));
do {
    array_map('outer', $rows);
    $usage = getrusage();
} while ($usage['ru_utime.tv_sec'] + $usage['ru_utime.tv_usec'] / 1e6 < $argv[1]);
