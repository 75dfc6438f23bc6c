# A fiber is a coroutine. cowrt owns its stack, grows it, and scans it.
class Fiber
  struct Context
    property coroutine = 0_u64
  end

  class StackPool
    def checkout : {Void*, Void*}
      {Pointer(Void).null, Pointer(Void).null}
    end

    # A fiber calls this as it ends. It has yet to switch away, so the next one frees it.
    def release(stack) : Nil
      Fiber.ended = LibCowrt.current
    end
  end

  # :nodoc:
  class_property ended = 0_u64

  # :nodoc:
  def self.free_ended : Nil
    LibCowrt.coro_destroy(@@ended) unless @@ended == 0
    @@ended = 0_u64
  end

  def makecontext(stack_ptr, fiber_main) : Nil
    # Wasm checks the type of what it calls, so this must return nothing.
    body = ->(fiber : Void*) do
      Fiber.free_ended
      fiber.as(Fiber).run
      nil
    end
    @context.coroutine = LibCowrt.coro_new(body, self.as(Void*))
    @context.resumable = 1
  end

  def self.swapcontext(current_context, new_context) : Nil
    current_context.value.coroutine = LibCowrt.current
    current_context.value.resumable = 1
    new_context.value.resumable = 0
    LibCowrt.coro_switch(new_context.value.coroutine)
    free_ended
  end

  def push_gc_roots : Nil
  end
end
