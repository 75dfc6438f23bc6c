# Crystal's event loop, on cowrt's timers and waits for descriptors.
#
# An event fires in a goroutine of its own, and only puts a fiber in Crystal's run queue. Crystal's
# code has no polls, so that happens only while the running fiber waits in cowrt.

# :nodoc:
class Crystal::Trigger
  # Counts cancellations, so that a wait which is already under way can tell that it is stale.
  @round = 0_u32
  @timer = 0_u64

  # The action is told whether the time ran out. Without a descriptor, it always has.
  def initialize(@fd : Int32? = nil, @write = false, &@action : Bool ->)
  end

  def start(nanoseconds : Int64) : Nil
    cancel
    round, fd = @round, @fd
    wait = -> do
      ready = fd ? LibCowrt.wait_fd(fd, @write, nanoseconds) : false
      if round == @round
        @action.call(!ready)
        EventLoop.wake
      end
    end
    call = ->(box : Void*) { Box(Proc(Nil)).unbox(box).call }
    if fd
      LibCowrt.go(call, Box.box(wait))
    elsif nanoseconds >= 0
      @timer = LibCowrt.timer_start(nanoseconds, call, Box.box(wait))
    end
  end

  def cancel : Nil
    @round &+= 1
    LibCowrt.timer_stop(@timer)
  end
end

struct Crystal::Event
  def initialize(@trigger : Trigger)
  end

  def add(timeout : LibC::Timeval? = nil)
    return @trigger.start(-1) unless timeout
    add(timeout.tv_sec.seconds + timeout.tv_usec.microseconds)
  end

  def add(timeout : Time::Span)
    span = timeout.clamp(Time::Span.zero, Int64::MAX.nanoseconds)
    @trigger.start(span.to_i * 1_000_000_000 + span.nanoseconds)
  end

  def free
    @trigger.cancel
  end

  def delete
    @trigger.cancel
  end
end

module Crystal::EventLoop
  @@sleeper = 0_u64

  # No fiber can run. If no event is pending either, cowrt reports a deadlock.
  def self.run_once
    @@sleeper = LibCowrt.current
    LibCowrt.park
  end

  # :nodoc:
  def self.wake : Nil
    LibCowrt.unpark(@@sleeper)
  end

  def self.create_resume_event(fiber : Fiber) : Crystal::Event
    Event.new(Trigger.new { fiber.enqueue })
  end

  def self.create_timeout_event(fiber) : Crystal::Event
    Event.new(Trigger.new do
      action = fiber.timeout_select_action
      fiber.timeout_select_action = nil
      action ? action.time_expired(fiber) : fiber.enqueue
    end)
  end

  def self.create_fd_read_event(io : IO::Evented, edge_triggered : Bool = false) : Crystal::Event
    Event.new(Trigger.new(io.fd) { |timed_out| io.resume_read(timed_out) })
  end

  def self.create_fd_write_event(io : IO::Evented, edge_triggered : Bool = false) : Crystal::Event
    Event.new(Trigger.new(io.fd, write: true) { |timed_out| io.resume_write(timed_out) })
  end
end
