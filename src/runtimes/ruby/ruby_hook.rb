# Ruby loads this in place of RubyGems, before any of the program. A JIT announces its code only if
# Ruby starts with a flag which also turns that JIT on, and which older versions refuse. So this
# looks at what is on, and starts Ruby again with the flags that change nothing else.
#
# Every version of Ruby reads this file, so its syntax is old.

# Nil where Ruby cannot announce, or is already asked to.
choose_flags = lambda do |options|
  version = RUBY_VERSION.split('.').map(&:to_i)
  if options =~ /jit-perf|[mr]jit/ || (version <=> [3, 3]) < 0
    nil
  elsif RUBY_DESCRIPTION.include?('+ZJIT') || options.include?('zjit')
    ['--zjit-perf'] if RUBY_DESCRIPTION.include?('+ZJIT') || options.include?('--zjit-disable')
  elsif RUBY_DESCRIPTION.include?('+YJIT')
    ['--yjit-perf', '--yjit-disable', '--yjit-disable'] # twice: enable it again, quietly
  elsif defined?(RubyVM::YJIT)
    ['--yjit-perf', '--yjit-disable'] # for a program that enables it later, as Rails does
  end
end

# Not if Ruby has already changed its directory, printed its version or read from a pipe, nor if
# the script's first line has a say in the JIT.
can_start_again = lambda do |options|
  next false if options.grep(/\A(-[acdlnpswy]*[CXxv]|--verbose)/).any?
  next true if options.grep(/\A-[acdlnpswy]*[eS]/).any?

  script = options.last.to_s
  options[-2] != '-r' && File.file?(script) && File.binread(script, 256).to_s !~ /\A#!.*jit/
end

# As it starts, YJIT prints the name of its map on the program's standard output.
without_remark = lambda do |&start|
  output = IO.for_fd(1, 'w', :autoclose => false)
  saved = output.dup
  reader, writer = IO.pipe
  begin
    output.reopen(writer)
    start.call
  ensure
    output.reopen(saved)
    writer.close
    saved.write(reader.binmode.read.sub(/YJIT perf map: .*\n/, ''))
    [reader, saved].each(&:close)
  end
end

quieten_yjit = lambda do |options|
  quiet = Module.new
  quiet.send(:define_method, :enable) { |*words| without_remark.call { super(*words) } }
  quiet.send(:ruby2_keywords, :enable)
  RubyVM::YJIT.singleton_class.prepend(quiet)
  RubyVM::YJIT.enable if options[2, 2] == ['--yjit-disable'] * 2
end

$LOAD_PATH.delete_if { |directory| File.identical?(directory, File.dirname(__FILE__)) }
begin
  if RUBY_ENGINE == 'ruby'
    require 'rbconfig'
    arguments = File.binread('/proc/self/cmdline').chomp("\0").split("\0", -1)
    options = arguments[1, arguments.size - 1 - ARGV.size] || []
    quieten_yjit.call(options) if options[0, 2] == ['--yjit-perf'] * 2
    flags = choose_flags.call([ENV['RUBYOPT'].to_s.b, *options.grep(/\A-/)].join(' '))
    # Another program may embed Ruby.
    if flags && File.identical?('/proc/self/exe', RbConfig.ruby) && can_start_again.call(options)
      # Saying the first twice tells the recorder that the map is not one that the user wants.
      exec([RbConfig.ruby, arguments[0]], flags[0], *(flags + arguments.drop(1)),
           :close_others => false)
    end
  end
rescue StandardError
  nil # the program then runs as it would have
end
require 'rubygems'
