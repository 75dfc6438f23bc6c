//! Each check of the verifier, proven by planting the fault that it should catch.

use super::rig::*;
use crate::address::WORD;
use crate::space::{Kind, Span, bin_of};
use crate::{Address, Fault, Holder, Request, Word};

struct Scene {
    rig: Rig,
    parent: usize,
    child: usize,
    tagged: usize,
    large: usize,
    block: usize,
    free: usize,
}

impl Scene {
    fn new() -> Self {
        let mut rig = Rig::new(8 * MIB);
        let layout = rig.layout(4, 0b0001);
        let [parent, tagged, large] =
            [scan(16), Request::Array { layout, count: 1 }, scan(100_000)]
                .map(|request| rig.alloc_rooted(request));
        let (child, block) = (rig.alloc(no_scan(16)), rig.malloc(32));
        words(parent, 2)[1] = child + 3;
        let free = rig.heap.allocator.space.spans().last().unwrap().start.get().0;
        Self { rig, parent, child, tagged, large, block, free }
    }

    fn span(&self, address: usize) -> &Span {
        self.rig.heap.allocator.space.table.block(Word(address))
    }

    fn whiten(&self, object: usize) {
        self.span(object).groups()[0].white.set(1);
        self.span(object).unreached.set(1);
    }
}

type Plant = fn(&mut Scene);

#[test]
fn a_sound_heap_passes() {
    assert_eq!(Scene::new().rig.survivors(), 4);
}

#[test]
fn faults_of_structure_are_named() {
    let faults: [(&str, Plant); 16] = [
        ("spans do not tile the heap", |it| it.span(it.large).bytes.set(0)),
        ("a block does not belong to its span", |it| {
            it.span(it.large + 9000).start.set(Address::NULL)
        }),
        ("free spans are not merged", |it| {
            it.span(it.block).kind.set(Kind::Free);
        }),
        ("a white object is hidden from the collector", |it| it.whiten(it.large)),
        ("the byte totals are wrong", |it| it.rig.heap.allocator.space.explicit_bytes = 0),
        ("a free list's flag is wrong", |it| it.rig.heap.allocator.space.free.occupied = 0),
        ("a free span is not listed", |it| {
            let bin = bin_of(it.span(it.free).bytes.get());
            it.rig.heap.allocator.space.free.heads[bin] = Address::NULL;
            it.rig.heap.allocator.space.free.occupied ^= 1 << bin;
        }),
        ("a span is on the wrong list", |it| it.span(it.free).next.set(Address(it.large))),
        ("a list is a loop", |it| it.span(it.block).next.set(Address(it.block))),
        ("a malloc span with room is not listed", |it| {
            it.rig.heap.small_blocks.slots.lists.as_flattened_mut().fill(Address::NULL)
        }),
        ("a span's slots do not fit it", |it| it.span(it.parent).slot_bytes.set(32)),
        ("a span's bitmap is overwritten", |it| bytes(it.block, 8 * KIB).fill(0xff)),
        ("a span miscounts its objects", |it| it.span(it.block).used.set(2)),
        ("a run is not made of claimed slots", |it| it.rig.heap.allocator.runs[1].cursor += 8),
        ("memory was written before it was allocated", |it| words(it.parent + 16, 1)[0] = 1),
        ("an object's layout is overwritten", |it| words(it.tagged, 4 + 16 / WORD).fill(99)),
    ];
    for (message, plant) in faults {
        let mut scene = Scene::new();
        plant(&mut scene);
        let result = scene.rig.heap.verify(&mut scene.rig.roots);
        assert_eq!(result.map_err(|fault| fault.message), Err(message));
    }
}

#[test]
fn faults_of_marking_are_named() {
    let missed = "a reachable object was not marked";
    let faults: [(&str, Plant); 5] = [
        (missed, |it| it.whiten(it.child)),
        (missed, |it| it.whiten(it.large)),
        (missed, |it| {
            words(it.parent, 2)[1] = 0;
            words(it.block, 1)[0] = it.child;
            it.whiten(it.child);
        }),
        ("a span miscounts its marks", |it| it.span(it.child).unreached.set(1)),
        ("a reached object was never scanned", |it| {
            it.whiten(it.parent);
            it.span(it.parent).groups()[0].taken.set(0);
        }),
    ];
    for (message, plant) in faults {
        let mut scene = Scene::new();
        scene.rig.heap.whiten(&mut scene.rig.roots);
        scene.rig.heap.mark(&mut scene.rig.roots);
        plant(&mut scene);
        let result = scene.rig.heap.check_marks(&mut scene.rig.roots, true);
        assert_eq!(result.map_err(|fault| fault.message), Err(message));
    }
}

#[test]
fn a_marker_that_skips_a_block_is_caught() {
    let mut scene = Scene::new();
    let Rig { heap, roots } = &mut scene.rig;
    heap.whiten(roots);
    heap.allocator.space.table.filter(Word(scene.child)).set(0);
    heap.mark(roots);
    let holder = Some(Holder { object: Address(scene.parent), offset: WORD });
    let fault = Fault {
        message: "a reachable object was not marked",
        address: Address(scene.child),
        holder,
    };
    assert_eq!(heap.check_marks(roots, true), Err(fault));
}
