-- As split.lua, with calls that take only microseconds. Usage: SECONDS

local function hot(turns)
  local value = 0
  for turn = 1, turns do value = value * 0.5 + turn end
  return value
end

local function cold(turns)
  local value = 0
  for turn = 1, turns do value = value * 0.5 + turn end
  return value
end

local function calls_hot() return hot(1000) + 1 end
local function calls_cold() return cold(1000) + 1 end

local function drive(seconds)
  while os.clock() < seconds do
    for _ = 1, 1000 do
      if math.random(4) == 1 then calls_cold() else calls_hot() end
    end
  end
end

drive(tonumber(arg[1]))
