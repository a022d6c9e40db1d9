# calls_hot > hot takes three parts of the time, and calls_cold > cold one. Usage: SECONDS

def hot(turns)
  value = 3
  value = (value * value + turns) & 0xffff while (turns -= 1) > 0
  value
end

def cold(turns)
  value = 3
  value = (value * value + turns) & 0xffff while (turns -= 1) > 0
  value
end

def calls_hot(turns) = hot(turns) + 1
def calls_cold(turns) = cold(turns) + 1
def now = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

def drive(seconds, turns)
  due = hot_time = cold_time = 0.0
  while 4 * due < seconds
    due += rand(0.002..0.004)
    start = now - hot_time
    calls_hot(turns) while (hot_time = now - start) < 3 * due
    start = now - cold_time
    calls_cold(turns) while (cold_time = now - start) < due
  end
end

# Ruby's JITs compile a method only after some calls, and never in the middle of one.
RubyVM::YJIT.enable if ARGV[1] == 'enable'
100.times { calls_hot(10) + calls_cold(10) + drive(0.0, 10).to_i }
drive(Float(ARGV[0]), 100_000)
