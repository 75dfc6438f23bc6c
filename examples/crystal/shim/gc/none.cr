# On wasm32 Crystal's library asks for this file, and finds it here first.
require "gc/boehm"

module GC
  # Wasm checks the type of what it calls, so a finalizer must not return what `finalize` does.
  private def self.add_finalizer_impl(object : T) forall T
    finalizer = ->(dead : Void*, data : Void*) do
      dead.as(T).finalize
      nil
    end
    LibGC.register_finalizer_ignore_self(object.as(Void*), finalizer, nil, nil, nil)
  end
end
