//! The IR as text.

use std::fmt::{self, Display, Formatter};

use super::*;
use crate::word::{access, type_name};

fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl Display for Function<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let typed = |values: &[Value]| {
            list(values.iter().map(|&value| format!("{value}: {}", type_name(self.types[value]))))
        };
        for (id, block) in self.blocks.iter().enumerate() {
            writeln!(f, "b{id}({}):", typed(&block.params))?;
            for inst in &block.insts {
                let equals = if inst.results.is_empty() { "" } else { " = " };
                let keeps = if inst.keeps.is_empty() { "" } else { " keeping " };
                let operation = format!("{} {}", inst.op, list(&inst.args));
                let (results, operation) = (typed(&inst.results), operation.trim_end());
                let torn = if inst.torn { " while torn" } else { "" };
                writeln!(f, "  {results}{equals}{operation}{keeps}{}{torn}", list(&inst.keeps))?;
            }
            let Exit { transfer, args, edges, .. } = &block.exit;
            let edges = edges.iter().map(|edge| format!("b{}({})", edge.target, list(&edge.args)));
            let operands = list(args.iter().map(Value::to_string).chain(edges));
            writeln!(f, "  {}", format!("{transfer} {operands}").trim_end())?;
        }
        Ok(())
    }
}

impl Display for Op<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Op::Wasm(instruction) => {
                let text = format!("{instruction:?}");
                match (access(instruction), text.split_once("(MemArg")) {
                    (Some(access), Some((name, _))) => write!(f, "{name}(+{})", access.at.offset),
                    _ => f.write_str(&text),
                }
            }
            Op::Call(call) => call.fmt(f),
            other => write!(f, "{other:?}"),
        }
    }
}

impl Display for Call {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Effects { suspends, throws } = self.effects;
        let flags = [(suspends, ", suspends"), (throws, ", throws")];
        let flags: String = flags.iter().filter(|flag| flag.0).map(|flag| flag.1).collect();
        write!(f, "Call({:?}{flags})", self.callee)
    }
}

impl Display for Transfer {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Transfer::Branch(Hint::None) => f.write_str("Branch"),
            Transfer::TailCall { call, .. } => write!(f, "Tail{call}"),
            other => write!(f, "{other:?}"),
        }
    }
}
