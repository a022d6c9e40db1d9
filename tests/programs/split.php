<?php
// calls_hot > hot takes three parts of the time, and calls_cold > cold one. Usage: SECONDS [fork]

function hot(int $turns): int
{
    for ($value = 3; $turns > 0; $turns--) {
        $value = ($value * $value + $turns) & 0xffff;
    }
    return $value;
}

function cold(int $turns): int
{
    for ($value = 3; $turns > 0; $turns--) {
        $value = ($value * $value + $turns) & 0xffff;
    }
    return $value;
}

function calls_hot(int $turns): int
{
    return hot($turns) + 1;
}

function calls_cold(int $turns): int
{
    return cold($turns) + 1;
}

function now(): float
{
    $usage = getrusage();
    $seconds = $usage['ru_utime.tv_sec'] + $usage['ru_stime.tv_sec'];
    return $seconds + ($usage['ru_utime.tv_usec'] + $usage['ru_stime.tv_usec']) / 1e6;
}

function drive(float $seconds): void
{
    for ($due = $hotTime = $coldTime = 0.0; 4 * $due < $seconds;) {
        $due += mt_rand(2000, 4000) / 1e6;
        for ($start = now() - $hotTime; ($hotTime = now() - $start) < 3 * $due;) {
            calls_hot(100000);
        }
        for ($start = now() - $coldTime; ($coldTime = now() - $start) < $due;) {
            calls_cold(100000);
        }
    }
}

// As in a pool of workers, the second runs the code that the first compiled.
if (($argv[2] ?? '') === 'fork') {
    foreach ([0.1, (float) $argv[1]] as $seconds) {
        if (pcntl_fork() === 0) {
            usleep(100000); // as a worker waits for its first request
            drive($seconds);
            exit;
        }
        pcntl_wait($status);
    }
} else {
    usleep(200000); // PHP starts at once, while a recorder is still loading its symbols
    drive((float) $argv[1]);
}
