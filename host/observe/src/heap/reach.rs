//! Which objects of a snapshot are reachable. The guest did not collect for it, so some are not.

use std::collections::HashMap;
use std::mem::replace;

use anyhow::{Result, ensure};

use super::dump::Dump;
use super::objects::{Group, Object};
use crate::Log;

pub struct Reached {
    /// A bit for each object.
    bits: Vec<u64>,
    /// For each word of those, how many are set before it.
    before: Vec<u32>,
    /// For each object, and one more, how many pointers those before it have.
    first_pointer: Vec<u32>,
}

impl Reached {
    pub fn find(log: &mut Log, dump: &mut Dump) -> Result<Self> {
        let count = dump.objects.count as usize;
        let (mut first_pointer, mut targets) = (Vec::with_capacity(count + 1), Vec::new());
        dump.for_each_pointer(log, |source, _, target| {
            ensure!(targets.len() < u32::MAX as usize, "the heap has over 4 billion pointers");
            first_pointer.resize(source as usize + 1, targets.len() as u32);
            targets.push(target);
            Ok(())
        })?;
        first_pointer.resize(count + 1, targets.len() as u32);
        let mut reached =
            Self { bits: vec![0; count.div_ceil(64)], before: Vec::new(), first_pointer };

        let mut ephemerons = HashMap::<Object, Vec<_>>::new();
        for weak in dump.weak.iter().filter(|weak| weak.value.is_some()) {
            for object in weak.owner.into_iter().chain(weak.key) {
                ephemerons.entry(object).or_default().push(weak);
            }
        }
        let mut pending = Vec::new();
        let mut reach_from = |reached: &mut Self, root| {
            reached.reach(root, &mut pending);
            while let Some(object) = pending.pop() {
                for index in reached.pointers(object) {
                    reached.reach(targets[index as usize], &mut pending);
                }
                for weak in ephemerons.get(&object).into_iter().flatten() {
                    if reached.has_all([weak.owner, weak.key]) {
                        weak.value.inspect(|&value| reached.reach(value, &mut pending));
                    }
                }
            }
        };
        for &(_, root) in dump.holders.iter().flat_map(|holder| &holder.roots) {
            reach_from(&mut reached, root);
        }
        let mut unfreed = reached.unowned_buffers(dump, &targets);
        unfreed
            .retain(|&buffer| !reached.has(buffer) && (reach_from(&mut reached, buffer), true).1);
        dump.add_unfreed(unfreed);
        let running = |sum: &mut u32, bits: &u64| Some(replace(sum, *sum + bits.count_ones()));
        reached.before = reached.bits.iter().chain([&0]).scan(0, running).collect();
        Ok(reached)
    }

    /// The unreached buffers of a Rust guest that would not be freed with a dead owner.
    fn unowned_buffers(&self, dump: &Dump, targets: &[Object]) -> Vec<Object> {
        let unreached = |is_wanted: &dyn Fn(&Group) -> bool| {
            let groups = dump.objects.groups.iter().filter(|group| is_wanted(group));
            let objects = groups.flat_map(Group::objects).map(|(object, _)| object);
            objects.filter(|&object| !self.has(object)).collect::<Vec<_>>()
        };
        let mut buffers = unreached(&Group::has_buffers);
        let mut pending = unreached(&|group| dump.type_of(group).is_some_and(|it| it.is_owner));
        let mut is_owned = vec![false; buffers.len()];
        while let Some(owner) = pending.pop() {
            for target in self.pointers(owner).map(|index| targets[index as usize]) {
                if buffers.binary_search(&target).is_ok_and(|at| !replace(&mut is_owned[at], true))
                {
                    pending.push(target);
                }
            }
        }
        let mut is_owned = is_owned.into_iter();
        buffers.retain(|_| is_owned.next() == Some(false));
        buffers
    }

    fn reach(&mut self, object: Object, pending: &mut Vec<Object>) {
        if !self.has(object) {
            self.bits[object as usize / 64] |= 1 << (object % 64);
            pending.push(object);
        }
    }

    pub fn has(&self, object: Object) -> bool {
        self.bits[object as usize / 64] >> (object % 64) & 1 != 0
    }

    pub fn has_all(&self, objects: [Option<Object>; 2]) -> bool {
        objects.into_iter().flatten().all(|object| self.has(object))
    }

    pub fn count(&self) -> u32 {
        self.before.last().copied().unwrap_or(0)
    }

    /// How many reachable objects come before this one.
    pub fn rank(&self, object: Object) -> u32 {
        let (word, bit) = (object as usize / 64, object % 64);
        self.before[word] + (self.bits[word] & ((1 << bit) - 1)).count_ones()
    }

    /// The places of an object's pointers among all.
    pub fn pointers(&self, object: Object) -> std::ops::Range<u32> {
        self.first_pointer[object as usize]..self.first_pointer[object as usize + 1]
    }
}
