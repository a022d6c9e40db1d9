-- Calls `spin` in each way that Lua has, and prints the backtraces that Lua itself sees there.
-- Usage: SECONDS, for each.

local ROUNDS = 3
local traces = {}

local function note_trace()
  local places, level = {}, 3
  while debug.getinfo(level) do
    places[#places + 1] = ('["", %d]'):format(debug.getinfo(level).currentline)
    level = level + 1
  end
  traces[#traces + 1] = '[' .. table.concat(places, ',') .. ']'
end

local function spin(turns)
  if turns == 1 then note_trace() end
  local value = 3
  for turn = 1, turns do value = (value * value + turn) % 65521 end -- HOT
  return value
end

local function again()
  local finish, turns = os.clock() + tonumber(arg[1]) / ROUNDS, 1
  while os.clock() < finish do
    spin(turns)
    turns = 200000
  end
end

local Shape = {}

function Shape:measure()
  again()
  return self
end

Shape.assigned = function()
  again()
end

local function varies(...)
  again()
  return ...
end

local function by_key()
  again()
end

local function sorts()
  table.sort({2, 1}, by_key)
end

local function protected()
  again()
end

local function on_index()
  again()
end

local function indexes()
  return setmetatable({}, {__index = on_index}).missing
end

local function in_coroutine()
  again()
end

local function resumes()
  coroutine.wrap(in_coroutine)()
end

-- Each kind comes up in several rounds, so that a pause of the recorder cannot hide one.
for _ = 1, ROUNDS do
  Shape:measure()
  Shape.assigned()
  varies(1, 2, 3)
  sorts()
  pcall(protected)
  indexes()
  resumes()
end
print('[' .. table.concat(traces, ',') .. ']')
