//! Reports what goroutines keep alive: all at once, in batches, or while searching for leaks.
//!
//! A goroutine's state says which fields of its record are reported, so a stale field keeps nothing
//! alive.
#![allow(unsafe_code)]

use crate::RootVisitor;
use crate::channel::Channel;
use crate::globals::SwappedGlobals;
use crate::goroutine::{Context, Goroutine, State, WaiterNode};
use crate::registry::Registry;
use crate::stack::Frames;
use crate::timer_queue::TimerQueue;
use crate::wait::Wait;
use cowrt_abi::frame::Scan;
use cowrt_abi::part;

/// The cost of visiting a goroutine apart from its stacks, counted in bytes of stack.
const RECORD_BYTES: usize = 256;

/// Stores to a watched stack are slower, so stacks are watched only if each pause would otherwise read
/// about this much of them.
const WATCHED_BYTES: usize = 256 << 10;

/// How much of a goroutine's stacks is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RootPolicy {
    /// All saved frames and all of the live linear stack.
    Automatic,
    /// Only frames that do not publish their roots, and the linear stack only if one asks for it.
    Published,
    /// As `Automatic`, and at every byte, whatever the frames ask for.
    EveryByte,
}

/// The goroutines during a pause. While this exists, the context of each one is up to date.
pub struct Roots<'a> {
    pub(crate) registry: &'a mut Registry,
    pub(crate) timers: &'a TimerQueue,
    pub(crate) globals: &'a SwappedGlobals,
    pub(crate) running: Option<Goroutine>,
    /// The running goroutine's frames that there was no room to save.
    pub(crate) unsaved: Frames,
    pub(crate) policy: RootPolicy,
}

impl Roots<'_> {
    /// Reports all that goroutines and timers keep alive.
    pub fn visit_all(&self, visitor: &mut impl RootVisitor) {
        self.globals.visit(visitor);
        for &goroutine in self.registry.all().iter() {
            visitor.goroutine(goroutine.id.get().number(), goroutine.wait());
            self.visit(goroutine, visitor);
        }
    }

    /// Reports the coroutine with this number, whose owner has been marked.
    pub fn visit_owned(&self, number: u32, owner: usize, visitor: &mut impl RootVisitor) {
        self.registry.find_owned(number, owner).map(|found| self.visit(found, visitor));
    }

    /// Reports all saved locals and live linear stacks, whatever they may hold, and the arguments of the
    /// goroutines that have yet to start.
    pub fn visit_stacks(&self, visitor: &mut impl RootVisitor) {
        for &goroutine in self.registry.all().iter() {
            if matches!(goroutine.state.get(), State::New | State::Timed | State::Unstarted) {
                visitor.word(goroutine.start.argument);
            }
            visitor.word(goroutine.local.get());
            visit_extras(goroutine, visitor);
            goroutine.frames.visit_whole(visitor);
            let Context { stack_pointer, stack_limit, .. } = goroutine.context.get();
            // SAFETY: every context is up to date while a `Roots` exists.
            unsafe {
                goroutine.segments.visit(stack_pointer, stack_limit, Scan::LinearStack, visitor)
            };
        }
    }

    /// Takes every goroutine as not yet scanned.
    pub fn restart_scan(&mut self) {
        self.registry.restart_scan();
    }

    /// Reports about `bytes` of the goroutines not yet scanned, and returns whether none is left.
    #[inline(never)]
    pub fn visit_batch(&mut self, mut bytes: usize, visitor: &mut impl RootVisitor) -> bool {
        while let Some(goroutine) = self.registry.first_unscanned() {
            if bytes == 0 {
                return false;
            }
            let scan = self.visit(goroutine, visitor);
            // SAFETY: every context is up to date while a `Roots` exists.
            let linear = unsafe { goroutine.linear_bytes() };
            let cost = RECORD_BYTES + goroutine.frames.bytes() + linear;
            bytes = bytes.saturating_sub(cost);
            let has_value = match goroutine.state.get() {
                State::Sending | State::Receiving | State::Delivered => {
                    !goroutine.waiter.value.get().is_null()
                }
                state => state == State::Selecting,
            };
            let is_running = self.running == Some(goroutine);
            // The barrier looks only at aligned words. Under this policy, a root chain or a value that
            // is not on a stack lies in other memory that is scanned.
            let may_watch = part::inserted_barrier::is_linked()
                && self.policy == RootPolicy::Automatic
                && scan == Scan::LinearStack
                && cost.saturating_mul(self.registry.all().len()) > WATCHED_BYTES
                && !(is_running || self.registry.has_private_stacks());
            let is_exposed = (linear != 0 || goroutine.context.get().root_chain != 0 || has_value)
                && !(may_watch && goroutine.segments.watch(visitor));
            self.registry.mark_scanned(goroutine, is_running, is_exposed);
        }
        true
    }

    /// As [`visit_all`](Self::visit_all), but leaves out the clean goroutines.
    pub fn visit_changed(&mut self, visitor: &mut impl RootVisitor) {
        self.globals.visit(visitor);
        self.registry.rescan_dirty();
        self.visit_batch(usize::MAX, visitor);
    }

    /// As [`visit_all`](Self::visit_all), once all other roots have been reported. It also flags
    /// the leaked goroutines. Those wait, with no timer, only on objects that nothing but leaked
    /// goroutines can reach.
    #[inline(never)]
    pub fn visit_finding_leaks(&self, visitor: &mut impl RootVisitor) {
        let all = self.registry.all();
        self.globals.visit(visitor);
        for &each in all.iter() {
            let (number, mut is_reached) = (each.id.get().number(), false);
            let waits = for_each_awaited(each, self.timers, |object| {
                is_reached |= !visitor.await_mark(object, number)
            });
            each.leaked.set(waits && !is_reached);
            if !each.leaked.get() {
                self.visit(each, visitor);
            }
        }
        while let Some(number) = visitor.next_marked() {
            if let Some(&woken) = all.by_number(number).filter(|it| it.leaked.take()) {
                self.visit(woken, visitor);
            }
        }
        all.iter().filter(|each| each.leaked.get()).for_each(|&each| _ = self.visit(each, visitor));
    }

    /// Returns how its linear stack was read.
    fn visit(&self, goroutine: Goroutine, visitor: &mut impl RootVisitor) -> Scan {
        let (waiter, owner) =
            (&goroutine.waiter, goroutine.extras().map_or(0, |it| it.owner.get()));
        visitor.charge(RECORD_BYTES);
        if owner != 0 && part::dependents::is_linked() {
            if goroutine.is_idle() && visitor.is_unmarked(owner) {
                return Scan::Published;
            }
            visitor.word(owner);
        }
        match goroutine.state.get() {
            State::New | State::Timed | State::Unstarted => visitor.word(goroutine.start.argument),
            state @ (State::Sending | State::Receiving | State::Delivered)
                if part::channels::is_linked() =>
            {
                visit_waiter(waiter, state == State::Sending, state != State::Receiving, visitor);
            }
            State::Selecting if part::select::is_linked() => {
                // SAFETY: its state says that it is selecting.
                for case in unsafe { goroutine.cases() } {
                    visit_waiter(&case.waiter, case.sends, case.sends, visitor);
                }
            }
            State::Waiting if goroutine.reason.get() != Wait::Join => visitor.word(waiter.object()),
            _ => {}
        }
        if goroutine.local.get() != 0 {
            visitor.word(goroutine.local.get());
        }
        visit_extras(goroutine, visitor);
        let least = match self.policy {
            RootPolicy::Published => Scan::Published,
            RootPolicy::Automatic => Scan::LinearStack,
            RootPolicy::EveryByte => Scan::EveryByte,
        };
        let unsaved = if self.running == Some(goroutine) { self.unsaved } else { Frames::NONE };
        let scan = goroutine.frames.visit(least, visitor).max(unsaved.visit(least, visitor));
        let context = goroutine.context.get();
        // SAFETY: the context is up to date, and `save` requires a valid limit and root chain.
        unsafe {
            if scan >= Scan::LinearStack {
                goroutine.segments.visit(context.stack_pointer, context.stack_limit, scan, visitor);
            }
            if context.root_chain != 0 {
                visitor.chain(context.root_chain);
            }
        }
        scan
    }
}

#[inline(always)]
fn visit_extras(goroutine: Goroutine, visitor: &mut impl RootVisitor) {
    if let Some(extras) = goroutine.extras() {
        if part::swapped_globals::is_linked() {
            extras.globals.for_each(|word| visitor.word(word));
        }
        extras.defers.visit(visitor);
        if part::alarms::is_linked() {
            extras.cases.held().for_each(|channel| visitor.word(channel));
        }
    }
}

/// Calls `each` with an address in each object that a goroutine waits on. Returns false, with no call, if it is
/// runnable or something else can end its wait.
fn for_each_awaited(
    goroutine: Goroutine,
    timers: &TimerQueue,
    mut each: impl FnMut(usize),
) -> bool {
    let mut note = |waiter: &WaiterNode| {
        Some(waiter.object()).filter(|&it| it != 0).into_iter().for_each(&mut each)
    };
    match goroutine.state.get() {
        _ if timers.pending().get(goroutine.timer.get()).is_some() => return false,
        // SAFETY: its state says that it is selecting.
        State::Selecting => unsafe { goroutine.cases() }.iter().for_each(|case| note(&case.waiter)),
        State::Sending | State::Receiving => note(&goroutine.waiter),
        // Anyone who knows its id can end a wait that has no object.
        State::Waiting if goroutine.waiter.object() != 0 => note(&goroutine.waiter),
        _ => return false,
    }
    true
}

/// How many objects the goroutines wait on, in all.
pub(crate) fn count_awaited(registry: &Registry, timers: &TimerQueue) -> usize {
    let mut count = 0;
    registry
        .all()
        .iter()
        .for_each(|&goroutine| _ = for_each_awaited(goroutine, timers, |_| count += 1));
    count
}

/// Reports the channel, the object that the value lies in, and the value if it `is_there`.
#[inline(never)]
fn visit_waiter(waiter: &WaiterNode, sends: bool, is_there: bool, visitor: &mut impl RootVisitor) {
    let (Some(channel), value) = (Channel::of(waiter, sends), waiter.value.get()) else { return };
    visitor.word(channel.address());
    if value.is_null() {
        return;
    }
    visitor.word(value as usize);
    if is_there {
        for index in 0..channel.element_bytes() / size_of::<usize>() {
            // SAFETY: `send` and `receive` require an element there until the goroutine goes on.
            visitor.word(unsafe { value.cast::<usize>().add(index).read_unaligned() });
        }
    }
}
