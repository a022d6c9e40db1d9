-- Loads, runs and drops functions, whose names all have the number of their round. Usage: SECONDS

local lanes = {}
for lane = 0, 15 do
  lanes[lane] = loadstring(('\nlocal function lane%d(run) return run() + 1 end return lane%d'):format(lane, lane))()
end
local source = [[

local function innerN() local value = 0 for turn = 1, 1e6 do value = value * 0.5 + turn end return value end
local function outerN() return innerN() + 1 end
return outerN]]
local round = 0
while os.clock() < tonumber(arg[1]) do
  round = round + 1
  lanes[round % 16](loadstring((source:gsub('N', round)))())
  if round % 8 == 0 then jit.flush() end
  collectgarbage()
end
