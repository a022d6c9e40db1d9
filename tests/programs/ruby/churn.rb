# Defines, runs and drops methods, whose names all have the number of their round. Usage: SECONDS

16.times { |lane| eval("def lane#{lane}(object, name) = object.send(name)") }
round = 0
while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < Float(ARGV[0])
  round += 1
  source = "def outer#{round} = inner#{round}(200_000) + 1
            def inner#{round}(turns) = (nil while (turns -= 1) > 0; 0)"
  kind = Class.new { class_eval(source, "/generated/#{round}.rb") }
  send("lane#{round % 16}", kind.new, "outer#{round}")
  (round % 32).zero? ? GC.compact : GC.start(full_mark: false)
end
