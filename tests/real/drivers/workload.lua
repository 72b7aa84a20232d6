-- Calls, tables, floats, strings, coroutines, errors and the collector.
local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end
print(fib(30))

local seed = 1
local function random()
  seed = seed * 6364136223846793005 + 1442695040888963407
  return seed >> 40
end

local numbers = {}
for i = 1, 100000 do numbers[i] = random() end
table.sort(numbers, function(a, b) return a > b end)
print(numbers[1], numbers[#numbers // 2], numbers[#numbers])

local inside = 0
for y = -1, 1, 0.01 do
  for x = -2, 0.5, 0.01 do
    local re, im, rounds = 0.0, 0.0, 0
    while rounds < 60 and re * re + im * im < 4 do
      re, im, rounds = re * re - im * im + x, 2 * re * im + y, rounds + 1
    end
    inside = inside + rounds // 60
  end
end
print(inside, string.format("%.14g %a %5.2f", math.sqrt(2) ^ 9, 0.1 % -0.03, math.log(7, 3)))
print(7 // -2, 7 % -2, -7.5 // 2, math.mininteger // -1, 1 << 63, math.tointeger(2 ^ 53), 1e308 * 10)

local words = {}
for i = 1, 30000 do words[i] = ("%x"):format(random()):rep(i % 3 + 1, "-") end
local text, count = table.concat(words, " "):gsub("(%d+)(%a)", "%2%1")
print(#text, count, text:upper():reverse():find("A%d%d%d%-"), utf8.char(228, 8364, 128512))
print(string.unpack("<i3dz", string.pack("<i3dz", -5, 1 / 3, "end")))

local function tree(depth) return depth == 0 and {} or { tree(depth - 1), tree(depth - 1) } end
local function size(node) return node[1] and 1 + size(node[1]) + size(node[2]) or 1 end
local nodes = 0
for _ = 1, 20 do nodes = nodes + size(tree(13)) end
print(nodes)

local caught = 0
local producer = coroutine.wrap(function()
  for i = 1, 50000 do
    local ok, problem = pcall(function() coroutine.yield(i) error({ code = i }) end)
    caught = caught + (ok and 0 or problem.code)
  end
end)
for _ = 1, 50001 do producer() end
print(caught, load(string.dump(function(a, ...) return a * select("#", ...) end))(6, 1, 2, 3))
print(select(2, load("x = = 1")), setmetatable({}, { __index = function(_, key) return key .. "!" end }).hello)
