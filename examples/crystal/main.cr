# Plain Crystal: nothing here knows of cowrt. The argument scales the work.
require "json"
require "weak_ref"

ROUNDS = (ARGV[0]? || "5000").to_i

# A pipeline of fibers, one for each prime.
def sieve(count)
  source = Channel(Int32).new
  spawn { (2..).each { |number| source.send(number) } }
  tail = source
  Array.new(count) do
    prime = tail.receive
    tail = filter(tail, prime)
    prime
  end
end

def filter(input, prime)
  output = Channel(Int32).new
  spawn do
    loop do
      number = input.receive
      output.send(number) unless number % prime == 0
    end
  end
  output
end

puts "primes: #{sieve(20).last(3)}"

# Short-lived fibers, whose garbage is many times the heap.
results = Channel(Int32).new(4)
total = 0_i64
ROUNDS.times do |round|
  spawn do
    text = {"round" => round, "words" => Array.new(20) { |index| "word #{index}" }}.to_json
    Fiber.yield
    parsed = JSON.parse(text)
    results.send(parsed["round"].as_i + parsed["words"].size)
  end
  total += results.receive
end
puts "total: #{total}"

late = Channel(String).new
[1.millisecond, 1.hour].each do |patience|
  select
  when message = late.receive
    puts "select: #{message}"
  when timeout(patience)
    puts "select: timeout"
    spawn do
      sleep 5.milliseconds
      late.send("message")
    end
  end
end

class Handle
  class_property closed = 0

  def finalize
    Handle.closed += 1
  end
end

kept = Handle.new
references = Array.new(100) { |index| WeakRef.new(index == 0 ? kept : Handle.new) }
GC.collect
# A stale word on the stack may keep a few.
puts "most finalized: #{Handle.closed > 90}"
puts "most cleared: #{references.count(&.value.nil?) > 90}, kept: #{references[0].value == kept}"
