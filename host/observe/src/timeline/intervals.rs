//! From a log's moments to intervals of time.
//!
//! The guest has one thread, so the intervals of goroutines, pauses and the host never overlap: a
//! goroutine's turn is cut where a pause, a slow import or a nested call comes between.

use std::collections::HashMap;
use std::mem::replace;
use std::rc::Rc;

use anyhow::Result;
use cowrt_abi::observe::{kind, want};

use crate::log::Record;
use crate::names::{is_runtime, of_closure};
use crate::{Log, Names};

/// Numbers are used again, so `serial` is what tells goroutines apart.
pub struct Goroutine {
    pub number: u64,
    pub serial: usize,
    /// That of its body.
    pub name: Rc<str>,
}

pub enum Activity<'a> {
    /// With what it does next, if its turn is over.
    Running(&'a Goroutine, Option<&'a str>),
    /// Part of a pause, with its cause.
    Marking(&'a str),
    Sweeping(&'a str),
    /// From its first pause to its last, over whatever ran between.
    Collection {
        is_minor: bool,
    },
    Snapshot,
    Import(&'a str),
    /// Between the host's calls and slices.
    Outside,
}

pub enum Event<'a> {
    Interval {
        start: u64,
        end: u64,
        activity: Activity<'a>,
    },
    /// The bytes in use and the bytes owned, where those change.
    Heap {
        time: u64,
        sizes: [u64; 2],
    },
}

/// Gives `sink` the events. Times count from when the timeline was first on.
pub fn read(log: &mut Log, names: &Names, sink: &mut dyn FnMut(Event) -> Result<()>) -> Result<()> {
    let mut reader = Reader { names, sink, state: State::default() };
    let (mut origin, mut is_on, mut time) = (None, false, 0);
    log.rewind()?;
    while let Some(record) = log.next()? {
        let is_settings = record.kind == kind::SETTINGS;
        let stays_on =
            if is_settings { record.fields()[3] as u32 & want::TIMELINE != 0 } else { is_on };
        if is_on || stays_on {
            time = record.time.saturating_sub(*origin.get_or_insert(record.time)).max(time);
            if is_settings {
                reader.finish(time, is_on)?;
            } else {
                reader.take(Record { time, ..record })?;
            }
        }
        is_on = stays_on;
    }
    reader.finish(time, false)
}

struct Reader<'a, 'm> {
    names: &'a Names<'m>,
    sink: &'a mut dyn FnMut(Event) -> Result<()>,
    state: State,
}

#[derive(Default)]
struct State {
    /// When the last interval ended.
    since: u64,
    running: Option<Rc<Goroutine>>,
    /// For each call of the driver that is under way, the goroutine that was running before it.
    below: Vec<Option<Rc<Goroutine>>>,
    alive: HashMap<u64, Rc<Goroutine>>,
    serials: usize,
    bodies: HashMap<u64, Rc<str>>,
    /// The next contents are the running goroutine's name.
    awaits_name: bool,
    /// During a pause, its cause, and whether marking has ended.
    pause: Option<(String, bool)>,
    collecting_since: Option<u64>,
    sizes: [u64; 2],
}

impl Reader<'_, '_> {
    fn take(&mut self, record: Record) -> Result<()> {
        let (time, [first, second, third, fourth]) = (record.time, record.fields());
        let is_name = replace(&mut self.state.awaits_name, record.kind == kind::NAME);
        match record.kind {
            kind::ENTER => {
                self.cut(time, None)?;
                self.state.below.push(self.state.running.take());
            }
            kind::LEAVE => {
                self.stop(time, "")?;
                self.state.running = self.state.below.pop().flatten();
            }
            kind::TURN => {
                if self.state.running.is_none() {
                    self.state.since = time;
                }
                self.state.running = Some(self.goroutine(third, fourth));
            }
            kind::CONTENTS if is_name => self.rename(&String::from_utf8_lossy(record.bytes)),
            kind::STOP => self.stop(time, &record.text())?,
            kind::PAUSE => {
                self.cut(time, None)?;
                self.state.pause = Some((record.text().into(), third != 0));
                self.state.collecting_since.get_or_insert(time);
            }
            kind::MARKED => {
                // A whole collection marks anew, whatever it found under way.
                self.state.pause.iter_mut().for_each(|pause| pause.1 = false);
                self.cut(time, None)?;
                self.state.pause.iter_mut().for_each(|pause| pause.1 = true);
                // Nothing is freed before this.
                (self.sink)(Event::Heap { time, sizes: self.state.sizes })?;
            }
            kind::PAUSE_END => {
                self.cut(time, None)?;
                self.state.pause = None;
                if let Some(start) = self.state.collecting_since.take_if(|_| third | fourth != 0) {
                    let activity = Activity::Collection { is_minor: fourth == 0 };
                    (self.sink)(Event::Interval { start, end: time, activity })?;
                }
            }
            kind::SNAPSHOT => self.cut(time, None)?,
            kind::SNAPSHOT_END => self.interval(time, Activity::Snapshot)?,
            kind::IMPORT => {
                self.cut(time.saturating_sub(first).max(self.state.since), None)?;
                self.interval(time, Activity::Import(&record.text()))?;
            }
            _ => {}
        }
        let has_sizes =
            (kind::ENTER..=kind::PAUSE).contains(&record.kind) || record.kind == kind::PAUSE_END;
        if has_sizes && replace(&mut self.state.sizes, [first, second]) != [first, second] {
            (self.sink)(Event::Heap { time, sizes: [first, second] })?;
        }
        Ok(())
    }

    /// Observing starts, changes or ends, perhaps because the guest has.
    fn finish(&mut self, time: u64, was_on: bool) -> Result<()> {
        let state = &self.state;
        if was_on || state.running.is_some() || state.pause.is_some() {
            self.cut(time, None)?;
        }
        (self.state.since, self.state.running, self.state.pause) = (time, None, None);
        self.state.below.clear();
        Ok(())
    }

    fn rename(&mut self, name: &str) {
        if let Some(running) = &mut self.state.running {
            *running = Rc::new(Goroutine { name: of_closure(name).into(), ..**running });
            self.state.alive.insert(running.number, running.clone());
        }
    }

    /// Ends the turn. A goroutine that waits for nothing has ended.
    fn stop(&mut self, time: u64, wait: &str) -> Result<()> {
        self.cut(time, Some(if wait.is_empty() { "ended" } else { wait }))?;
        if let Some(ended) = self.state.running.take().filter(|_| wait.is_empty()) {
            self.state.alive.remove(&ended.number);
        }
        Ok(())
    }

    fn interval(&mut self, end: u64, activity: Activity) -> Result<()> {
        (self.sink)(Event::Interval { start: replace(&mut self.state.since, end), end, activity })
    }

    /// Ends the interval of whoever has the thread. The driver's own time gets none.
    fn cut(&mut self, end: u64, then: Option<&str>) -> Result<()> {
        let start = replace(&mut self.state.since, end);
        let activity = match (&self.state.pause, &self.state.running) {
            (Some((cause, false)), _) => Activity::Marking(cause),
            (Some((cause, true)), _) => Activity::Sweeping(cause),
            (None, Some(goroutine)) => Activity::Running(goroutine, then),
            (None, None) if self.state.below.is_empty() && end > start => Activity::Outside,
            (None, None) => return Ok(()),
        };
        (self.sink)(Event::Interval { start, end, activity })
    }

    /// `body` is 0 unless this is its first turn, or the start of its deferred calls.
    fn goroutine(&mut self, number: u64, body: u64) -> Rc<Goroutine> {
        let State { alive, serials, bodies, .. } = &mut self.state;
        let new = || {
            let name = bodies.entry(body).or_insert_with(|| name_of(self.names, body).into());
            *serials += 1;
            Rc::new(Goroutine { number, serial: *serials, name: name.clone() })
        };
        alive.entry(number).or_insert_with(new).clone()
    }
}

fn name_of(names: &Names, body: u64) -> String {
    match names.lookup.pointee(body) {
        None => "(started earlier)".into(),
        Some(name) if !is_runtime(&name) => name,
        Some(name) if !name.ends_with("::export_body") => {
            format!("({})", name.rsplit("::").next().unwrap_or(&name))
        }
        Some(_) if names.lookup.is_command() => "main".into(),
        Some(_) => "(call from the host)".into(),
    }
}
