//! Source positions: read from the input's DWARF, and written anew for the output's code.
//!
//! The output describes functions, inlined calls and lines. It says nothing of variables, whose
//! places the pass has changed.

mod write;

use std::rc::Rc;

use anyhow::{Context, Result};
use gimli::{EndianSlice, LittleEndian};

pub use write::write;

use crate::input::Module;

/// A place in a function's source. What is not known is empty or 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Position {
    pub function: String,
    pub file: String,
    pub line: u32,
    pub column: u32,
}

/// Where some code comes from, then where each inlined call around it was made, innermost first.
pub type Chain = Rc<[Position]>;

/// A function of the output.
pub struct Mapped {
    /// The length of its body.
    pub bytes: usize,
    /// Pairs of an offset there and the offset in the input that the code from there on comes of.
    pub origins: Vec<(u32, u32)>,
}

pub struct Sources<'a> {
    context: addr2line::Context<EndianSlice<'a, LittleEndian>>,
    code_offset: u32,
}

const DAMAGED: &str = "the module's debug information is damaged: strip it, or build it again";

impl<'a> Sources<'a> {
    pub fn read(module: &Module<'a>) -> Result<Self> {
        let section = |id: gimli::SectionId| {
            Ok::<_, gimli::Error>(EndianSlice::new(
                module.section(id.name()).unwrap_or_default(),
                LittleEndian,
            ))
        };
        let context = gimli::Dwarf::load(section)
            .and_then(addr2line::Context::from_dwarf)
            .context(DAMAGED)?;
        Ok(Sources { context, code_offset: module.code_offset as u32 })
    }

    /// The chain of the operator at this offset in the input. It is empty for offset 0.
    pub fn chain(&self, offset: u32) -> Result<Chain> {
        let mut chain = Vec::new();
        let Some(address) = offset.checked_sub(self.code_offset) else { return Ok(chain.into()) };
        let mut frames =
            self.context.find_frames(address.into()).skip_all_loads().context(DAMAGED)?;
        while let Some(frame) = frames.next().context(DAMAGED)? {
            let mut position = Position::default();
            if let Some(function) = &frame.function {
                position.function = function.raw_name().context(DAMAGED)?.into();
            }
            if let Some(location) = frame.location {
                position.file = location.file.unwrap_or_default().into();
                (position.line, position.column) =
                    (location.line.unwrap_or(0), location.column.unwrap_or(0));
            }
            chain.push(position);
        }
        Ok(chain.into())
    }

    /// Turns a body's origins into the offsets at which its chain changes.
    fn runs(&self, origins: &[(u32, u32)]) -> Result<Vec<(u32, Chain)>> {
        let mut runs: Vec<(u32, Chain)> = Vec::new();
        // The input's offsets that are known to have the last chain.
        let mut same = 0..0;
        for &(at, from) in origins {
            if same.contains(&from) {
                continue;
            }
            let address = u64::from(from.saturating_sub(self.code_offset));
            let row =
                self.context.find_location_range(address, address + 1).context(DAMAGED)?.next();
            let rest = row.map_or(1, |(start, length, _)| {
                start.saturating_add(length).saturating_sub(address)
            });
            same = from..from.saturating_add(rest.try_into().unwrap_or(1));
            let chain = self.chain(from)?;
            runs.pop_if(|(start, _)| *start == at);
            if runs.last().is_none_or(|(_, last)| *last != chain) {
                runs.push((at, chain));
            }
        }
        Ok(runs)
    }
}
