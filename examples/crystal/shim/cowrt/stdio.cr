module Crystal::System::FileDescriptor
  # The port would ask for the descriptor's type, with a call that it lacks.
  def self.from_stdio(fd)
    IO::FileDescriptor.new(fd, blocking: true).tap(&.flush_on_newline=(true))
  end

  # WASI's descriptors block, so a fiber waits for input before it reads.
  private def unbuffered_read(slice : Bytes)
    wait_readable unless LibCowrt.wait_fd(fd, false, 0)
    previous_def
  end
end
