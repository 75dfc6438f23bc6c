-- All that makes Lua jump or recurse in C. Each state has its own number and transcript.
local number, lines = ..., {}

local function note(...)
  local words = table.pack(...)
  for i = 1, words.n do words[i] = tostring(words[i]):sub(1, 60) end
  lines[#lines + 1] = table.concat(words, " ")
end

note("error", pcall(error, "plain " .. number))
note("table", select(2, pcall(error, { code = number })).code)
note("runtime", pcall(function() return number + {} end))
note("handler", xpcall(error, function(text) return text:upper() end, "handled"))
note("syntax", load("return 1 +"))
note("close", pcall(function()
  local function fail_again(_, cause) error(cause .. " twice", 0) end
  local _ <close> = setmetatable({}, { __close = fail_again })
  error("failed", 0)
end))

local function squares(count)
  return coroutine.wrap(function()
    for i = 1, count do pcall(function() error(coroutine.yield(i * i)) end) end
  end)
end
local sum = 0
for outer in squares(10 + number) do
  for inner in squares(10) do sum = sum + outer * inner end
end
note("coroutines", sum)
local failing = coroutine.create(function() error(coroutine.yield(), 0) end)
coroutine.resume(failing)
note("resume", coroutine.resume(failing, "inside"))
note("dead", coroutine.resume(failing))

local list = {}
for i = 1, 500 do list[i] = i * (7918 + number) % 1009 end
note("out of sort", pcall(table.sort, list, function(a, b)
  return assert(a ~= list[250] or b > 900, "gave up") and a < b
end))
table.sort(list, function(a, b) return select(2, pcall(math.max, a, b)) ~= b end)
note("sorted", list[1], list[250], list[500])

local function depth(n) return n == 0 and 0 or 1 + depth(n - 1) end
note("deep", depth(20000 * number))
if number == 1 then note("endless", pcall(depth, -1)) end
local function through_c(text) return (text:gsub(".", through_c)) end
note("endless in C", pcall(through_c, "x"))
local function nested(n) return n == 0 and number or coroutine.wrap(nested)(n - 1) + 1 end
note("nested coroutines", nested(60))

local finalized = 0
for _ = 1, 50 do setmetatable({}, { __gc = function() finalized = finalized + 1; error() end }) end
collectgarbage()
note("finalized", finalized)

note("finished", number)
return table.concat(lines, "\n")
