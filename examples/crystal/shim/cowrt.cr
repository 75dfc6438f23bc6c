# A prelude: Crystal's own, and then new bodies for the methods that its wasm32 port leaves empty.
require "prelude"
require "./cowrt/*"

lib LibCowrt
  alias Body = Void* -> Void

  fun current = cowrt_current : UInt64
  fun coro_new = cowrt_coro_new(body : Body, arg : Void*) : UInt64
  fun coro_switch = cowrt_coro_switch(to : UInt64)
  fun coro_destroy = cowrt_coro_destroy(suspended : UInt64)
  fun go = cowrt_go(body : Body, arg : Void*)
  fun park = cowrt_park
  fun unpark = cowrt_unpark(goroutine : UInt64)
  fun timer_start = cowrt_timer_start(nanoseconds : Int64, callback : Body, arg : Void*) : UInt64
  fun timer_stop = cowrt_timer_stop(timer : UInt64) : Bool
  fun wait_fd = cowrt_wait_fd(fd : Int32, write : Bool, timeout : Int64) : Bool
  fun goroutine_count = cowrt_goroutine_count : LibC::SizeT
end

# The port cannot unwind, and would end the program without a word.
def raise(exception : Exception) : NoReturn
  Crystal::System.print_error "Unhandled exception: %s (%s)\n", exception.message || "",
    exception.class.name
  LibC.exit(1)
end
