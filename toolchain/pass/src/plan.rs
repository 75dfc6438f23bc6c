//! The plan: what the linker knew about each function and the linked module no longer shows.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use wasm_encoder::{CustomSection, Section};

pub(crate) const SECTION: &str = "cowrt.plan";

/// It stands in the section for a function of the runtime, whose role is [`Role::Library`].
const RUNTIME: u8 = 4;

/// Whose code a function is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// libc, the runtime, or the linker's own: never preempted, and always scanned.
    Library = 0,
    /// Application code that keeps just its own polls.
    Application = 1,
    /// Application code that gets inserted polls.
    Preemptible = 2,
    /// Application code that made a promise, which an inserted poll could break.
    Promised = 3,
}

/// What `cowrt link` tells the pass, in a custom section.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    /// Every application object promised to publish its roots.
    pub roots_published: bool,
    /// Every application object promised to call the write barrier.
    pub barriers: bool,
    /// The role of each function of the code section, in order.
    pub roles: Vec<Role>,
    /// The places in that order of the functions that are the runtime's.
    pub runtime: BTreeSet<u32>,
    /// The address and the size of each of the program's writable variables, in rising order. A scalar
    /// is left out if anything names it by an address that is not inside it.
    pub variables: Vec<(u32, u32)>,
    /// The variables of which each thread has its own.
    pub thread_locals: ThreadLocals,
}

/// Where the linker put the thread-local variables, and where code takes their addresses.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ThreadLocals {
    /// The address of the first.
    pub start: u32,
    /// The size of them all.
    pub bytes: u32,
    /// The alignment that they need.
    pub align: u32,
    /// The constants that are addresses there, by their offsets in the code section's contents.
    pub sites: BTreeSet<u32>,
}

impl Plan {
    /// The size of the largest variable that counts as a scalar.
    pub const MOST_SCALAR_BYTES: u32 = 8;

    /// Adds the plan to the end of a module.
    pub fn append_to(&self, wasm: &mut Vec<u8>) {
        let mut data = vec![u8::from(self.roots_published), u8::from(self.barriers)];
        data.extend((self.roles.len() as u32).to_le_bytes());
        let code =
            |(index, &role)| if self.runtime.contains(&index) { RUNTIME } else { role as u8 };
        data.extend((0..).zip(&self.roles).map(code));
        let ThreadLocals { start, bytes, align, sites } = &self.thread_locals;
        let words = [*start, *bytes, *align, sites.len() as u32].into_iter().chain(sites.clone());
        let words = words.chain(self.variables.iter().flat_map(|it| [it.0, it.1]));
        data.extend(words.flat_map(u32::to_le_bytes));
        CustomSection { name: SECTION.into(), data: data.into() }.append_to(wasm);
    }

    pub(crate) fn parse(data: &[u8], functions: usize) -> Result<Self> {
        let [published @ (0 | 1), barriers @ (0 | 1), a, b, c, d, rest @ ..] = data else {
            bail!("the section `{SECTION}` is damaged");
        };
        let count = u32::from_le_bytes([*a, *b, *c, *d]) as usize;
        let (roles, words) = rest.split_at(count.min(rest.len()));
        let words = Vec::from_iter(words.as_chunks().0.iter().copied().map(u32::from_le_bytes));
        let &[start, bytes, align, sites, ref words @ ..] = &words[..] else {
            bail!("the section `{SECTION}` is damaged");
        };
        let (sites, variables) = words.split_at(words.len().min(sites as usize));
        let sites = sites.iter().copied().collect();
        let variables =
            variables.as_chunks().0.iter().map(|&[start, bytes]| (start, bytes)).collect();
        if roles.len() != functions {
            bail!(
                "the section `{SECTION}` describes {} functions, but the module has {functions}: \
                 it was changed after it was linked",
                roles.len()
            );
        }
        let runtime = (0..).zip(roles).filter(|role| *role.1 == RUNTIME).map(|it| it.0).collect();
        let roles = roles.iter().map(|&role| match role {
            0 | RUNTIME => Ok(Role::Library),
            1 => Ok(Role::Application),
            2 => Ok(Role::Preemptible),
            3 => Ok(Role::Promised),
            _ => bail!("the section `{SECTION}` is damaged"),
        });
        Ok(Self {
            roots_published: *published == 1,
            barriers: *barriers == 1,
            roles: roles.collect::<Result<_>>()?,
            runtime,
            variables,
            thread_locals: ThreadLocals { start, bytes, align, sites },
        })
    }
}
