<?php
// As split.php, with calls that take only microseconds. Usage: SECONDS

function hot(int $turns): void
{
    while (--$turns > 0);
}

function cold(int $turns): void
{
    while (--$turns > 0);
}

function calls_hot(): void
{
    hot(1000);
}

function calls_cold(): void
{
    cold(1000);
}

function drive(float $seconds): void
{
    for ($used = 0; $used < $seconds; $used = $usage['ru_utime.tv_sec'] + $usage['ru_utime.tv_usec'] / 1e6) {
        for ($count = 1000; $count > 0; $count--) {
            mt_rand(0, 3) ? calls_hot() : calls_cold();
        }
        $usage = getrusage();
    }
}

drive((float) $argv[1]);
