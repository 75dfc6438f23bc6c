-- Calls, tables, strings and closures in about equal parts, with a few errors and coroutines.

local function calls()
  local function fib(n)
    if n < 2 then return n end
    return fib(n - 1) + fib(n - 2)
  end
  local Counter = {}
  Counter.__index = Counter
  function Counter:add(n) self.total = self.total + n end
  local counter = setmetatable({ total = 0 }, Counter)
  for i = 1, 50000 do counter:add(i % 7) end
  return fib(25) + counter.total
end

local function tables()
  local list, by_key, seed = {}, {}, 1
  for i = 1, 8000 do
    seed = (seed * 1103515245 + 12345) % 2147483648
    list[i] = { key = seed, index = i }
    by_key[seed] = list[i]
  end
  table.sort(list, function(a, b) return a.key < b.key end)
  local sum = 0
  for rank, item in ipairs(list) do sum = sum + rank * item.index end
  for key, item in pairs(by_key) do sum = sum + key % item.index end
  return sum
end

local function strings()
  local words = {}
  for i = 1, 12000 do words[i] = string.format("%s%d", ("ab"):rep(i % 4 + 1), i * 31) end
  local text, sum = table.concat(words, " "), 0
  for letters, digits in text:gmatch("(%a+)(%d+)") do
    sum = sum + #(letters:upper() .. digits) + digits:byte(-1)
  end
  return sum + select(2, text:gsub("ba", "-"))
end

local function closures()
  local function adder(n) return function(x) return x + n end end
  local function compose(f, g) return function(x) return g(f(x)) end end
  local sum = 0
  for i = 1, 25000 do sum = compose(adder(i), adder(1))(sum) end
  for i = 1, 2000 do sum = sum + select(2, pcall(error, i)) end
  for n in coroutine.wrap(function() for i = 1, 2000 do coroutine.yield(i) end end) do
    sum = sum + n
  end
  return sum
end

local check = 0
for _ = 1, 10 do
  for _, part in ipairs({ calls, tables, strings, closures }) do
    check = (check * 31 + part()) % 1000000007
  end
end
return check
