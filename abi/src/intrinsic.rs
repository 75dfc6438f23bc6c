//! The functions that the runtime imports and the pass supplies.
//!
//! A module that has one of these imports, or one of a [part](crate::part), needs the pass and fails to
//! load without it.
//!
//! Functions that may suspend keep their linear frames on the goroutine's segmented stack, whose
//! pointer and limit are two globals that the pass adds. So do the application's other functions, if
//! the frame fits. All the rest, the driver among them, share the [system stack](crate::stack): they are
//! gone before any switch.

/// The import module.
pub const MODULE: &str = "cowrt";

/// `fn()`: a poll, inlined.
pub const POLL: &str = "poll";

/// `fn() -> usize`: unwinds to the driver. Once resumed, returns the value given to
/// [`SET_RESULT`]. A caller with nothing left to do may save no frame.
pub const SUSPEND: &str = "suspend";

/// `fn(buffer: usize, polls: u32)`: gives the pass its zeroed unwind buffer, aligned to 16 bytes, and
/// the first budget. Called once, before any goroutine runs.
pub const START: &str = "start";

/// `fn(body: extern "C" fn(usize), arg: usize) -> usize`: calls a goroutine's body. Returns 0 if
/// the body returned. If it unwound, returns the end of the [frames](crate::frame) now at the start
/// of the unwind buffer, which may be none; the driver moves them out and zeroes what it moved.
///
/// A goroutine also unwinds unasked, when the engine's stack gets deep. The driver then resumes
/// it at once, with no switch and no collection, since that place need not be a safepoint.
pub const ENTER: &str = "enter";

/// `fn(export: u32) -> usize`: as [`ENTER`] with a body that only calls [`CALL_EXPORT`], in two calls
/// fewer.
pub const ENTER_EXPORT: &str = "enter_export";

/// `fn(body: extern "C" fn(usize), arg: usize, buffer: usize) -> usize`: as [`ENTER`], but with
/// another zeroed unwind buffer and a budget of its own. The goroutines' are left as they were.
pub const ENTER_CALLBACK: &str = "enter_callback";

/// `fn(frame: usize) -> usize`: resumes one saved frame, which the driver has already popped. The
/// frame is read before any other code runs. Returns as [`ENTER`] does. After 0 the driver must
/// resume the next frame at once, which takes this one's results; with none left, the goroutine
/// has returned.
pub const RESUME: &str = "resume";

/// `fn(frame: usize)`: lets go of the references of a saved frame that will never be resumed.
pub const DISCARD: &str = "discard";

/// `fn() -> u32`: nonzero if an exception is in flight. Frames pass one on as they do results, so
/// when a goroutine seems to have returned, this says whether nothing caught it.
pub const THROWN: &str = "thrown";

/// `fn(value: usize)`: sets what [`SUSPEND`] returns to the next frame resumed.
pub const SET_RESULT: &str = "set_result";

/// `fn(export: u32)`: calls an export with the arguments that the host gave. May suspend. The
/// function that calls it is a goroutine's body, and is called through [`ENTER`] alone.
pub const CALL_EXPORT: &str = "call_export";

/// `fn() -> usize`: the goroutine's stack pointer. What lies below it in its segment is dead.
pub const STACK_POINTER: &str = "stack_pointer";

/// `fn(usize)`: sets the goroutine's stack pointer.
pub const SET_STACK_POINTER: &str = "set_stack_pointer";

/// `fn() -> usize`: the lowest usable address of the current segment. A returning function puts
/// back the pointer and limit that it found, without telling the runtime, so the limit is all that
/// names the current segment. A goroutine without a segment has 0 for both.
pub const STACK_LIMIT: &str = "stack_limit";

/// `fn(usize)`: sets the stack limit.
pub const SET_STACK_LIMIT: &str = "set_stack_limit";

/// `fn()`: does nothing. It is the first call in a function with the attribute `never_inlined`. The pass
/// refuses a module that has it anywhere else.
pub const NEVER_INLINED: &str = "never_inlined";

/// `fn()`: as [`NEVER_INLINED`], for the attribute `never_suspends`. The pass also refuses a module in
/// which that function could suspend or throw, and puts no poll in what it calls.
pub const NEVER_SUSPENDS: &str = "never_suspends";

/// `fn()`: does nothing. Marks the one function that calls it as `cowrt_alloc`, whose fast path
/// the pass inlines. That function must be [`NEVER_INLINED`].
pub const IS_ALLOC: &str = "is_alloc";

/// `fn()`: as [`IS_ALLOC`], for `cowrt_alloc_noscan`.
pub const IS_ALLOC_NOSCAN: &str = "is_alloc_noscan";

/// `fn(body: extern "C" fn(usize), arg: usize) -> u32`: calls `body`, which may suspend. Returns 0
/// if it returned. If an exception left it, takes that out of flight, puts back the root chain and
/// both linear stacks, and returns its nonzero tag.
pub const CATCH: &str = "catch";

/// `fn(tag: u32) -> !`: throws. The tag is [`PANIC_TAG`], or one that [`CATCH`] has just returned:
/// the payload is still in place if no code of the application has run since.
pub const THROW: &str = "throw";

/// The tag of the runtime's own exception, which no module's tag can equal.
pub const PANIC_TAG: u32 = u32::MAX;

/// `fn(function: u32, site: u32, buffer: usize, capacity: u32) -> u32`: describes a saved
/// [frame](crate::frame) for a stack trace, and returns the length written. The text is the
/// function's name, then ` at file:line` if the module has debug information; inlined calls give
/// several such lines, innermost first, with `\n` between them. The capacity is at least 8.
pub const DESCRIBE: &str = "describe";

/// `fn()`: as [`IS_ALLOC`], for `cowrt_alloc_struct`.
pub const IS_ALLOC_STRUCT: &str = "is_alloc_struct";

/// `fn()`: does nothing. Beside [`IS_ALLOC`] or [`IS_ALLOC_NOSCAN`], it says that the function adds
/// a byte to each size, so that a pointer to an object's end is also one into it, unless
/// [that is turned off](crate::alloc::UNPADDED_OFFSET_WORDS).
pub const PADS: &str = "pads";

/// `fn() -> u32`: the number of words in the module's own mutable globals, but for the stack pointer.
pub const GLOBAL_WORDS: &str = "global_words";

/// `fn(number: u32) -> usize`: one of those words.
pub const GLOBAL_WORD: &str = "global_word";

/// `fn() -> u32`: the number of words of static data that the pass knows something of.
pub const STATIC_WORDS: &str = "static_words";

/// `fn(number: u32) -> usize`: the address of one of those words, in rising order. With
/// [`NUMBER_BIT`], the word never holds a pointer. With [`EDGE_BIT`], it is the first or the last of a large
/// variable. With neither, it may be given a pointer with no barrier.
pub const STATIC_WORD: &str = "static_word";

/// See [`STATIC_WORD`].
pub const NUMBER_BIT: u8 = 1;

/// See [`STATIC_WORD`].
pub const EDGE_BIT: u8 = 2;

/// `fn() -> bool`: whether the hook [`retain`](crate::image::Image::retain) has ever been called. In a
/// module that never calls it, this is a constant, and the code that it guards is dropped.
pub const HAS_RETAINED: &str = "has_retained";

/// `fn()`: does nothing. The runtime calls it if it finds pointers at odd addresses in all roots and
/// [frames](crate::frame), as it must for safe Rust, which can put one in a packed struct.
pub const FINDS_UNALIGNED: &str = "finds_unaligned";
