# Calls `spin` in each way that Ruby has, and prints the backtraces that Ruby itself sees there.
# Usage: SECONDS, for each.
require 'json'

ROUNDS = 3
SECONDS = Float(ARGV[0]) / ROUNDS
TRACES = []

def now = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

def spin(turns)
  TRACES << caller_locations(1).map { |place| [place.base_label, place.lineno] } if turns == 1
  value = 3
  value = (value * value + turns) & 0xffff while (turns -= 1) > 0 # HOT
  value
end

def repeat
  finish = now + SECONDS
  turns = 1
  while now < finish
    spin(turns)
    turns = 200_000
  end
end

module Geometry
  module Measured
    def größe = repeat
  end

  class Shape
    include Measured

    def initialize = repeat
    def self.build = repeat

    def matches
      repeat if 'abc' =~ /b/
    end

    def nested
      [1].each do
        [2].each do
          repeat
        end
      end
    end

    def recovers
      raise 'as planned'
    rescue RuntimeError
      repeat
    end
  end
end

def sorts = [2].sort_by { repeat }
def in_fiber = repeat
def in_thread = repeat
def in_child = repeat

# The lines of a long method are in another kind of table.
eval("def long(one)\n#{"  one += 1\n" * 300}  repeat\nend", nil, 'long.rb')

# Each kind comes up in several rounds, so that a pause of the recorder cannot hide one.
rounds = 0
while (rounds += 1) <= ROUNDS
  shape = Geometry::Shape.new
  Geometry::Shape.build
  shape.größe
  shape.matches
  shape.nested
  shape.recovers
  sorts
  long(1)
  Fiber.new { in_fiber }.resume
  Thread.new { in_thread }.join
  Process.wait(fork { in_child })
end
puts JSON.generate(TRACES)
