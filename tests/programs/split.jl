# calls_hot > hot takes three parts of the time, and calls_cold > cold one. Usage: SECONDS

@inline stir(value, turn) = (value * value + turn) * value | 1 # STIR

@noinline function hot(turns)
    value = 3
    for turn in 1:turns
        value = stir(value, turn)
    end
    value
end

@noinline function cold(turns)
    value = 5
    for turn in 1:turns
        value = stir(value, turn)
    end
    value
end

@noinline calls_hot(turns) = hot(turns) + 1
@noinline calls_cold(turns) = cold(turns) + 1
now() = ccall(:clock, Clong, ()) / 1e6

@noinline function drive(seconds, turns)
    due = hot_time = cold_time = 0.0
    sum = 0
    while 4due < seconds
        due += 0.002 + 0.002 * Libc.rand(Float64)
        start = now() - hot_time
        while (hot_time = now() - start) < 3due
            sum += calls_hot(turns + (sum & 1))
        end
        start = now() - cold_time
        while (cold_time = now() - start) < due
            sum += calls_cold(turns + (sum & 1))
        end
    end
    sum
end

drive(parse(Float64, ARGS[1]), 200_000)
