-- calls_hot > hot takes three parts of the time, and calls_cold > cold one. Usage: SECONDS

local function hot(turns)
  local value = 3
  for turn = 1, turns do value = (value * value + turn) % 65521 end
  return value
end

local function cold(turns)
  local value = 3
  for turn = 1, turns do value = (value * value + turn) % 65521 end
  return value
end

local function calls_hot(turns) return hot(turns) + 1 end
local function calls_cold(turns) return cold(turns) + 1 end

local function drive(seconds, turns)
  local due, hot_time, cold_time = 0, 0, 0
  while 4 * due < seconds do
    due = due + 0.002 + 0.002 * math.random()
    local start = os.clock() - hot_time
    while hot_time < 3 * due do
      calls_hot(turns)
      hot_time = os.clock() - start
    end
    start = os.clock() - cold_time
    while cold_time < due do
      calls_cold(turns)
      cold_time = os.clock() - start
    end
  end
end

drive(tonumber(arg[1]), 50000)
