%% calls_hot > hot takes three parts of the time, and calls_cold > cold one.
%% Usage: erl -noshell -run split main SECONDS
-module(split).
-export([main/1]).

hot(0, Value) -> Value;
hot(Turns, Value) -> hot(Turns - 1, (Value * Value + Turns) band 16#ffff).

cold(0, Value) -> Value;
cold(Turns, Value) -> cold(Turns - 1, (Value * Value + Turns) band 16#ffff).

calls_hot(Turns) -> hot(Turns, 3) + 1.
calls_cold(Turns) -> cold(Turns, 3) + 1.

now_ms() -> element(1, statistics(runtime)).

%% Each has its own account, so that one slow call is made up for later.
drive(Limit, Hot, Cold) when Hot + Cold >= Limit -> ok;
drive(Limit, Hot, Cold) when Hot < 3 * Cold ->
    Start = now_ms(),
    calls_hot(500000 + rand:uniform(500000)),
    drive(Limit, Hot + now_ms() - Start, Cold);
drive(Limit, Hot, Cold) ->
    Start = now_ms(),
    calls_cold(500000 + rand:uniform(500000)),
    drive(Limit, Hot, Cold + now_ms() - Start).

%% The clock counts every thread, and schedulers spin for a while after their last work.
wait_for_other_threads() ->
    Start = now_ms(),
    timer:sleep(50),
    case now_ms() - Start of
        Used when Used > 5 -> wait_for_other_threads();
        _ -> ok
    end.

main([Seconds]) ->
    % The first call loads its module, which is work for other schedulers.
    rand:uniform(),
    wait_for_other_threads(),
    drive(1000 * list_to_integer(Seconds), 0, 0),
    halt().
