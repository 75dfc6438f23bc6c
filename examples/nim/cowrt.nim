## Goroutines and channels for Nim, with `--mm:boehm`.

from system {.all.} import currException, excHandler, framePtr

when not compileOption("exceptions", "setjmp"):
  {.error: "this swaps the state of Nim's default exceptions, --exceptions:setjmp".}

type
  RawChan = distinct pointer
  Chan*[T] = object
    ## A channel with Go's meaning. It is collected, and keeps what it holds alive.
    raw: RawChan
  Task = ref object
    body: proc ()

{.push header: "<cowrt.h>".}
proc rawGo(body: proc (arg: pointer) {.noconv.}, arg: pointer) {.importc: "cowrt_go".}
proc swapGlobal(variable: pointer, size: csize_t) {.importc: "cowrt_swap_global".}
proc chanNew(elementSize, capacity: csize_t): RawChan {.importc: "cowrt_chan_new".}
proc chanSend(chan: RawChan, value: pointer) {.importc: "cowrt_chan_send".}
proc chanRecv(chan: RawChan, value: pointer): bool {.importc: "cowrt_chan_recv".}
proc chanClose(chan: RawChan) {.importc: "cowrt_chan_close".}
proc yieldNow*() {.importc: "cowrt_yield".}
proc poll*() {.importc: "cowrt_poll".}
proc sleepNanoseconds*(nanoseconds: int64) {.importc: "cowrt_sleep".}
{.pop.}

template perGoroutine*(variable: typed) =
  ## Gives each goroutine its own value of a global, which starts as the variable is now.
  swapGlobal(addr variable, csize_t sizeof(variable))

# What Nim would keep for each thread.
perGoroutine currException
perGoroutine excHandler
perGoroutine localRaiseHook
block:
  let frame = framePtr
  framePtr = nil
  perGoroutine framePtr
  framePtr = frame

proc run(task: pointer) {.noconv.} =
  # The goroutine starts with no handler, so Nim reports an exception that leaves this.
  cast[Task](task).body()

proc go*(body: proc ()) =
  rawGo(run, cast[pointer](Task(body: body)))

proc newChan*[T](capacity: Natural = 0): Chan[T] =
  Chan[T](raw: chanNew(csize_t sizeof(T), csize_t capacity))

proc send*[T](chan: Chan[T], value: T) =
  # An assignment copies strings and sequences, so the receiver shares none with the sender.
  var copy = value
  chanSend(chan.raw, addr copy)

proc recv*[T](chan: Chan[T]): T =
  ## Gives the default value once the channel is closed and drained.
  discard chanRecv(chan.raw, addr result)

proc close*[T](chan: Chan[T]) =
  chanClose(chan.raw)

iterator items*[T](chan: Chan[T]): T =
  var value: T
  while chanRecv(chan.raw, addr value):
    yield value
