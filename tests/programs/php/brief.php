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

// The two loops may differ in speed, so each call is timed. One that was interrupted counts less.
// It corrects slowly, or a sample would steer the very calls that a late read then sees.
function drive(float $seconds): void
{
    for ($lead = $used = 0; $used < $seconds;) {
        for ($start = hrtime(true), $count = 1000; $count > 0; $count--, $start = $end) {
            $isHot = $lead < mt_rand(-2000000, 2000000);
            $isHot ? calls_hot() : calls_cold();
            $end = hrtime(true);
            $lead += min($end - $start, 20000) * ($isHot ? 1 : -3);
        }
        $usage = getrusage();
        $used = $usage['ru_utime.tv_sec'] + $usage['ru_utime.tv_usec'] / 1e6;
    }
}

drive((float) $argv[1]);
