//! The heap as a tool sees it. Nothing here takes memory, or changes what a program can tell.

use cowrt_abi::observe::{holder, shape};
use cowrt_abi::part;

use crate::collect::{Phase, trace_registered};
use crate::space::{GROUP_SLOTS, Kind};
use crate::weak::{Record, Role};
use crate::{Address, Heap, Memory, Object, Tracer, Word};

/// Receives all that a heap holds.
pub trait Inspector: Tracer {
    /// Word `i` of a struct is a pointer if bit `i % 8` of byte `i / 8` is set.
    fn layout(&mut self, id: usize, size: usize, pointer_bits: &[u8]);

    /// The layout with this number is that of a [type](crate::Type).
    fn type_of(&mut self, id: usize, class: usize, is_owner: bool);

    /// Slot `i` from `start` holds an object if bit `i` of `used`, which is not 0, is set. Their
    /// [`shape`] says how they are scanned. Addresses rise from call to call.
    fn slots(&mut self, start: Address, slot_bytes: usize, used: u64, shape: u64);

    /// The roots that follow are this [`holder`]'s.
    fn holder(&mut self, holder: u64);

    /// A weak reference to `key`. `value` lives while `key` and `owner` do. Each may be null.
    fn weak(&mut self, owner: Word, key: Word, value: Word);
}

impl<M: Memory> Heap<M> {
    /// The bytes in blocks that are in use, and all that the heap owns. It is quicker than
    /// [`stats`](Self::stats).
    pub fn sizes(&self) -> [usize; 2] {
        [self.allocator.space.used_bytes(), self.allocator.space.owned_bytes]
    }

    /// The collected memory that the last full collection kept.
    pub fn live_bytes(&self) -> usize {
        self.schedule.stats().live_bytes
    }

    /// Whether a collection has begun and not ended.
    pub fn is_collecting(&self) -> bool {
        self.cycle.phase() != Phase::Idle
    }

    /// Whether that collection has only its sweep left.
    pub fn is_sweeping(&self) -> bool {
        self.cycle.phase() == Phase::Sweeping
    }

    /// Reports the layouts, every object that is not known to be dead, and the roots that the
    /// heap itself knows of.
    pub fn inspect(&mut self, inspector: &mut impl Inspector) {
        for id in 1..self.allocator.layouts.count() + 1 {
            if let Some(map) = self.allocator.layouts.pointer_map(id) {
                inspector.layout(id, map.words * size_of::<usize>(), map.bits());
            }
            let layout = self.allocator.layouts.all.get(id - 1);
            if let Some(layout) =
                layout.filter(|it| it.class != 0 && part::typed_objects::is_linked())
            {
                inspector.type_of(id, layout.class, layout.is_owner);
            }
        }
        self.for_each_group(|start, slot_bytes, used, shape| {
            inspector.slots(start, slot_bytes, used, shape)
        });
        inspector.holder(holder::REGISTRY);
        trace_registered(&self.registered, inspector);
        inspector.holder(holder::FINALIZERS);
        if part::weak::is_linked() {
            self.records.iter().for_each(|record| inspect_record(record, inspector));
        }
    }

    /// Calls `visit` as [`Inspector::slots`] is called, for every object that is not known to be dead.
    pub fn for_each_group(&mut self, mut visit: impl FnMut(Address, usize, u64, u64)) {
        self.close_buffer_runs();
        let allocator = &mut self.allocator;
        allocator.lift_tripwire();
        let table = allocator.space.table;
        let mut at = table.base();
        while at < allocator.space.top {
            let span = table.block(at);
            at = span.end();
            let shape = match span.kind.get() {
                Kind::Scan => shape::SCAN,
                Kind::NoScan => shape::NO_SCAN,
                Kind::Tagged => shape::TAGGED,
                Kind::Malloc => shape::MALLOC,
                Kind::Precise => shape::LAYOUT + u64::from(span.layout.get()),
                _ => continue,
            };
            let is_collected = shape != shape::MALLOC;
            let detail = if allocator.space.has_handles() { span.layout.get() } else { 0 };
            let shape = shape | u64::from(detail) << shape::DETAIL_SHIFT;
            let is_unswept = is_collected && allocator.space.sweep_list.is_unswept(span);
            let pool = if is_collected { allocator.pool_of(span) } else { None };
            for (group, bits) in span.groups().iter().enumerate() {
                let first = group * GROUP_SLOTS;
                let mut used = bits.allocated() & !if is_unswept { bits.unmarked() } else { 0 };
                if let Some((pool, run)) = &pool {
                    for slot in 0..GROUP_SLOTS {
                        let is_idle =
                            || pool.is_idle(run, span, Object(span.slot_address(first + slot)));
                        used &= !(u64::from(used >> slot & 1 != 0 && is_idle()) << slot);
                    }
                }
                if used != 0 {
                    visit(span.slot_address(first), span.slot_bytes.get(), used, shape);
                }
            }
        }
    }
}

/// Reports a weak reference, or what a finalizer keeps alive.
fn inspect_record(record: &Record, inspector: &mut impl Inspector) {
    match record.role {
        Role::Weak | Role::Link => inspector.weak(record.owner, record.key, record.value),
        Role::Dependent => {}
        Role::Queued => [record.key, record.value].into_iter().for_each(|it| inspector.word(it)),
        _ => inspector.word(record.value),
    }
}
