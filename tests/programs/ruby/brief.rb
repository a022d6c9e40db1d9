# As split.rb, with calls that take only microseconds. Usage: SECONDS TURNS

TURNS = Integer(ARGV[1])

def hot(turns)
  nil while (turns -= 1) > 0
end

def cold(turns)
  nil while (turns -= 1) > 0
end

def calls_hot = hot(TURNS)
def calls_cold = cold(TURNS)
def now = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)

# The two loops may differ in speed, so each call is timed. One that was interrupted counts less.
def drive(seconds)
  lead = 0
  while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < seconds
    count = 1000
    while (count -= 1) > 0
      # It corrects slowly, or a sample would steer the very calls that a late read then sees.
      is_hot = lead < rand(4_000_000)
      start = now
      is_hot ? calls_hot : calls_cold
      lead += [now - start, 20_000].min * (is_hot ? 1 : -3)
    end
  end
end

drive(Float(ARGV[0]))
