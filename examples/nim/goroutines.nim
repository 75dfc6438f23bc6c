## Goroutines that switch while each is raising and handling an exception of its own.

import std/strutils
import cowrt

proc fail(name: string) =
  try:
    raise newException(ValueError, name)
  finally:
    # The others run while this exception is in flight.
    yieldNow()

proc work(name: string): string =
  doAssert getCurrentException() == nil
  try:
    fail(name)
  except ValueError:
    for round in 0 ..< 10:
      yieldNow()
      doAssert getCurrentExceptionMsg() == name
    result = getCurrentExceptionMsg().toUpperAscii
  doAssert getCurrentException() == nil

proc start(name: string, results: Chan[string]) =
  go proc () = results.send work(name)

const workers = 20
let results = newChan[string]()
for index in 0 ..< workers:
  start("worker " & $index, results)
var sum = 0
for _ in 0 ..< workers:
  let reply = results.recv
  doAssert reply.startsWith("WORKER ")
  sum += parseInt(reply.split[1])
echo workers, " goroutines caught their own exceptions: sum ", sum
