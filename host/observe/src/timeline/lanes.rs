//! The rows of the picture. Each sums its time by column, so a picture's size does not depend on
//! the length of the run.

use std::cmp::Reverse;
use std::ops::Range;
use std::rc::Rc;

use anyhow::Result;
use indexmap::IndexMap;

use super::intervals::{self, Activity, Event};
use crate::{Log, Names};

pub const COLUMNS: usize = 720;

/// With more goroutines than this, those with one body share a row. With more bodies, those that ran
/// least do.
const GOROUTINE_ROWS: usize = 16;

/// The rows come in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    Goroutines,
    FullCollections,
    MinorCollections,
    Marking,
    Sweeping,
    Snapshots,
    Imports,
    Outside,
}

pub struct Lane {
    pub subject: Subject,
    pub title: String,
    /// How many goroutines or collections it has.
    pub count: usize,
    pub total: u64,
    /// The columns from its first interval to its last.
    pub extent: Range<usize>,
    /// The nanoseconds that it has of each column.
    pub columns: Vec<f64>,
}

pub struct Lanes {
    pub time: Range<u64>,
    pub lanes: Vec<Lane>,
    /// The most bytes in use, and owned, in each column.
    pub heap: Vec<[u64; 2]>,
}

/// The goroutines of one body.
#[derive(Default)]
struct Family {
    count: usize,
    total: u64,
}

impl Lanes {
    /// Reads the part of the timeline that lies in `window`.
    pub fn read(log: &mut Log, names: &Names, window: Range<u64>) -> Result<Self> {
        let (mut families, mut last) = (IndexMap::<Rc<str>, Family>::new(), 0);
        // By serial, whether a goroutine has been counted.
        let mut counted = Vec::new();
        intervals::read(log, names, &mut |event| {
            if let Event::Interval { start, end, activity } = event {
                last = last.max(end);
                if let (Activity::Running(goroutine, _), Some(part)) =
                    (activity, within(&window, start, end))
                {
                    let family = families.entry(goroutine.name.clone()).or_default();
                    counted.resize(counted.len().max(goroutine.serial + 1), false);
                    family.count +=
                        usize::from(!std::mem::replace(&mut counted[goroutine.serial], true));
                    family.total += part.end - part.start;
                }
            }
            Ok(())
        })?;
        let each_has_a_row = families.values().map(|it| it.count).sum::<usize>() <= GOROUTINE_ROWS;
        let mut others = 0;
        if families.len() > GOROUTINE_ROWS {
            families.sort_by_key(|_, family| Reverse(family.total));
            others = families.drain(GOROUTINE_ROWS - 1..).map(|(_, family)| family.count).sum();
        }

        let time = window.start..window.end.min(last).max(window.start.saturating_add(1));
        let (mut lanes, mut heap) = (IndexMap::new(), Heap::default());
        intervals::read(log, names, &mut |event| {
            let (start, end, activity) = match event {
                Event::Interval { start, end, activity } => (start, end, activity),
                Event::Heap { time: at, sizes } => {
                    heap.change(place(&time, at), sizes);
                    return Ok(());
                }
            };
            let Some(part) = within(&time, start, end) else { return Ok(()) };
            let (subject, key, title, count) = match activity {
                Activity::Running(goroutine, _) => match families.get_full(&goroutine.name) {
                    _ if each_has_a_row => {
                        (Subject::Goroutines, goroutine.serial, &*goroutine.name, 1)
                    }
                    Some((index, name, family)) => {
                        (Subject::Goroutines, index, &**name, family.count)
                    }
                    None => (Subject::Goroutines, usize::MAX, "(others)", others),
                },
                Activity::Collection { is_minor: false } => {
                    (Subject::FullCollections, 0, "Mark-sweep", 0)
                }
                Activity::Collection { is_minor: true } => {
                    (Subject::MinorCollections, 0, "Scavenge", 0)
                }
                Activity::Marking(_) => (Subject::Marking, 0, "pauses: marking", 0),
                Activity::Sweeping(_) => (Subject::Sweeping, 0, "pauses: sweeping", 0),
                Activity::Snapshot => (Subject::Snapshots, 0, "heap snapshots", 0),
                Activity::Import(_) => (Subject::Imports, 0, "host: waits and imports", 0),
                Activity::Outside => (Subject::Outside, 0, "host: between calls", 0),
            };
            let lane = lanes.entry((subject, key)).or_insert_with(|| Lane {
                subject,
                title: match activity {
                    Activity::Running(goroutine, _) if each_has_a_row => {
                        format!("{} {title}", goroutine.number)
                    }
                    _ => title.into(),
                },
                count,
                total: 0,
                extent: place(&time, part.start) as usize..0,
                columns: vec![0.0; COLUMNS],
            });
            lane.count += usize::from(matches!(activity, Activity::Collection { .. }));
            lane.add(&time, part);
            Ok(())
        })?;
        heap.change(COLUMNS as f64, heap.sizes);
        lanes.sort_keys();
        Ok(Self { time, lanes: lanes.into_values().collect(), heap: heap.columns })
    }

    /// The nanoseconds of a column.
    pub fn column_time(&self) -> f64 {
        (self.time.end - self.time.start) as f64 / COLUMNS as f64
    }
}

fn within(window: &Range<u64>, start: u64, end: u64) -> Option<Range<u64>> {
    (start < window.end && end >= window.start)
        .then(|| start.max(window.start)..end.min(window.end))
}

/// Where a moment lies, from 0 to [`COLUMNS`].
fn place(time: &Range<u64>, moment: u64) -> f64 {
    moment.saturating_sub(time.start) as f64 / (time.end - time.start).max(1) as f64
        * COLUMNS as f64
}

impl Lane {
    fn add(&mut self, time: &Range<u64>, interval: Range<u64>) {
        let (left, right) = (place(time, interval.start), place(time, interval.end));
        let column_time = (time.end - time.start) as f64 / COLUMNS as f64;
        let first = (left as usize).min(COLUMNS - 1);
        let last = (right.ceil() as usize).clamp(first + 1, COLUMNS);
        for column in first..last {
            let part = right.min(column as f64 + 1.0) - left.max(column as f64);
            // An interval too short for the clock still shows.
            self.columns[column] += (part * column_time).max(f64::MIN_POSITIVE);
        }
        self.total = self.total.saturating_add(interval.end - interval.start);
        self.extent.end = self.extent.end.max(last);
    }
}

/// Sizes are known only at turns and pauses. Between two the bytes in use are drawn as a line.
#[derive(Default)]
struct Heap {
    columns: Vec<[u64; 2]>,
    place: f64,
    sizes: [u64; 2],
}

impl Heap {
    fn change(&mut self, place: f64, sizes: [u64; 2]) {
        let (from, to) = (self.sizes[0] as f64, sizes[0] as f64);
        while self.columns.len() < (place.ceil() as usize).min(COLUMNS) {
            let progress =
                ((self.columns.len() as f64 - self.place) / (place - self.place)).clamp(0.0, 1.0);
            let used = (from + (to - from) * progress) as u64;
            self.columns.push([used, self.sizes[1].max(used)]);
        }
        if let Some(column) = self.columns.last_mut().filter(|_| place <= COLUMNS as f64) {
            *column = [column[0].max(sizes[0]), column[1].max(sizes[1])];
        }
        (self.place, self.sizes) = (place, sizes);
    }
}
