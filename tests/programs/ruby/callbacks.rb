# Native code calls blocks, two deep, and they return at once. Usage: SECONDS

def outer(row)
  row.map { |value| value + 1 }
end

rows = Array.new(100) { (1..100).to_a }
rows.map { |row| outer(row) } while Process.times.utime < ARGV[0].to_f
