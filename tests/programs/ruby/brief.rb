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

def drive(seconds)
  while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < seconds
    count = 1000
    (rand(4).zero? ? calls_cold : calls_hot) while (count -= 1) > 0
  end
end

drive(Float(ARGV[0]))
