//! What a program can learn of its stacks.
#![allow(unsafe_code)]

use super::request;
use crate::mode::{disable_preemption, enable_preemption};
use crate::platform::{fatal, image, intrinsics};
use crate::state::attachment::Attachment;
use crate::state::thread::Thread;
use crate::state::{self, LazyHeap, Request, Runtime};
use cowrt_abi::part;
use cowrt_attributes::never_suspends;
use cowrt_sched::{Frames, RootPolicy, RootVisitor, Vector};

const WORD: usize = size_of::<usize>();

/// The bytes that the running goroutine's saved frames and linear stack hold, and the most that they may.
pub fn stack_usage() -> (usize, usize) {
    let room = state::stacks::room();
    state::with(|Runtime { scheduler, settings, .. }| {
        // SAFETY: while a goroutine runs, the pass's stack limit is that of its current segment.
        (unsafe { scheduler.running().stack_bytes(room) }, settings.max_stack_bytes)
    })
}

/// Gives `visit` a copy of the words of every goroutine's locals, stack and thread-local variables. No poll
/// lets another goroutine run meanwhile. Returns false, with no visit, in a nested call: the frames below
/// that cannot be read.
#[inline]
pub fn visit_stacks(visit: impl FnOnce(*const usize, usize)) -> bool {
    #[never_suspends]
    fn release(mut words: Vector<usize>) {
        state::with(|runtime| words.release(&mut runtime.heap));
    }
    part::stack_reports::link();
    if state::with(|runtime| runtime.nested.is_under_way()) {
        return false;
    }
    disable_preemption();
    request(Request::Stacks);
    let words =
        state::with(|runtime| core::mem::replace(&mut runtime.driver.stack_words, Vector::new()));
    visit(words.as_ptr(), words.len());
    release(words);
    enable_preemption();
    true
}

/// Serves [`Request::Stacks`].
///
/// # Safety
///
/// The running goroutine has not run since it was saved.
#[inline(never)]
pub unsafe fn copy_words(Runtime { heap, scheduler, driver, .. }: &mut Runtime) {
    let mut copier = Copier { heap, words: &mut driver.stack_words };
    // SAFETY: the running goroutine has not run since it was saved.
    unsafe { scheduler.roots(RootPolicy::Automatic, Frames::NONE) }.visit_stacks(&mut copier);
    (0..intrinsics::global_words()).for_each(|number| copier.word(intrinsics::global_word(number)));
    let attachments = scheduler.registry().attachments().filter_map(Attachment::from_word);
    for thread in attachments.filter_map(Attachment::thread).chain([Thread::MAIN]) {
        copier.word(thread.value.get() as usize);
        let locals = thread.locals.get().zip(image::thread_locals().map(|it| it.1.size()));
        let values = thread.values.get().map(|values| (values.cast(), values.len() * 2 * WORD));
        for (start, bytes) in locals.into_iter().chain(values) {
            // SAFETY: the thread owns this block.
            unsafe { copier.stack(start.addr().get(), start.addr().get() + bytes) };
        }
    }
}

struct Copier<'a> {
    heap: &'a mut LazyHeap,
    words: &'a mut Vector<usize>,
}

impl RootVisitor for Copier<'_> {
    #[inline(never)]
    fn word(&mut self, word: usize) {
        if word != 0 && self.words.push(self.heap, word).is_err() {
            fatal("out of memory for a copy of the stacks");
        }
    }

    unsafe fn stack(&mut self, start: usize, end: usize) {
        for address in (start.next_multiple_of(WORD)..end / WORD * WORD).step_by(WORD) {
            // SAFETY: the word is aligned, and lies in the readable range.
            self.word(unsafe { (address as *const usize).read() });
        }
    }

    /// A root chain lies on the linear stack.
    unsafe fn chain(&mut self, _: usize) {}
}
