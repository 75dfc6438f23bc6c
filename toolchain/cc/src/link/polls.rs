//! Which of the application's objects get inserted polls.

use anyhow::{Result, ensure};
use wildmatch::WildMatch;

use super::inputs::{Input, Inputs};
use crate::object::Object;

/// Where polls are inserted. Objects that make a promise never get any.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Polls {
    Explicit,
    /// In the objects that ask for them.
    #[default]
    AsMarked,
    All,
}

impl Polls {
    /// An object compiled with `--polls=all` speaks for a link that has no `--polls` of its own.
    pub fn given<'a>(self, mut objects: impl Iterator<Item = &'a Object>) -> Self {
        let all = self == Self::AsMarked && objects.any(|object| object.marks.wants_all_polls);
        if all { Self::All } else { self }
    }
}

/// Patterns for the files that get polls, and those that do not, whatever [`Polls`] says.
#[derive(Default)]
pub struct Files {
    pub polls_in: Vec<String>,
    pub no_polls_in: Vec<String>,
}

impl Files {
    pub fn is_empty(&self) -> bool {
        self.polls_in.is_empty() && self.no_polls_in.is_empty()
    }

    /// A pattern that matches nothing is a mistake, and would otherwise go unseen.
    pub fn check(&self, inputs: &Inputs) -> Result<()> {
        for pattern in self.polls_in.iter().chain(&self.no_polls_in) {
            ensure!(
                inputs.application().any(|input| matches(pattern, input)),
                "no source, object or archive of the application matches `{pattern}` (the \
                 sysroot's libraries never get polls)"
            );
        }
        Ok(())
    }

    /// Whether the patterns give `input` polls, if they speak of it.
    pub fn choice(&self, input: &Input) -> Option<bool> {
        let any = |patterns: &[String]| patterns.iter().any(|pattern| matches(pattern, input));
        if any(&self.no_polls_in) { Some(false) } else { any(&self.polls_in).then_some(true) }
    }
}

/// A file goes by its path, less any of its leading directories. A member also goes by its
/// archive's names, by its own, and by `archive(member)`.
fn matches(pattern: &str, input: &Input) -> bool {
    let pattern = WildMatch::new(pattern.trim_start_matches("./"));
    let mut names = [Some(&input.name), input.archive.as_ref(), input.member.as_ref()].into_iter();
    names.any(|name| {
        name.is_some_and(|name| {
            let tails = name.match_indices(std::path::is_separator).map(|(at, _)| &name[at + 1..]);
            tails.chain([name.as_str()]).any(|tail| pattern.matches(tail))
        })
    })
}
