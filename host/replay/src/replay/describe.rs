//! Events in words, for the report of a divergence.

use cowrt_abi::host::WASI_MODULE;
use cowrt_abi::journal::request;
use cowrt_abi::recording::end;

use crate::format::Kind;
use crate::system::SystemCall;

/// `name` is that of an event that has one, and `numbers` are the rest of its numbers.
pub fn describe(kind: Kind, name: &str, numbers: &[u64], bytes: &[u8]) -> String {
    let list = numbers.iter().map(u64::to_string).collect::<Vec<_>>().join(", ");
    let text = String::from_utf8_lossy(bytes);
    // The file's text must not steer the terminal.
    let (name, text) = (name.escape_debug().to_string(), text.escape_debug());
    match (kind, numbers) {
        (Kind::Enter, _) => format!("the host's call of the export {name}({list})"),
        (Kind::Return, []) => "a return to the host".into(),
        (Kind::Return, _) => format!("a return to the host with {list}"),
        (Kind::Import, _) => format!("a call of {name}({list})"),
        (Kind::Result, _) => format!("an import's return with ({list})"),
        (Kind::Write, [address, ..]) => {
            format!("the host's write of {} bytes at {address:#x}", bytes.len())
        }
        (Kind::System, [_, inputs @ ..]) => {
            let (module, short) = name.split_once('.').unwrap_or_default();
            let inputs = SystemCall::find(&name).map(|call| call.describe(inputs));
            let name = if module == WASI_MODULE { short } else { &name };
            format!("a call of {name}({})", inputs.unwrap_or_default())
        }
        (Kind::Clock, [0, ..]) => "a reading of the wall clock".into(),
        (Kind::Clock, [1, ..]) => "a reading of the monotonic clock".into(),
        (Kind::Clock, [id, ..]) => format!("a reading of clock {id}"),
        (Kind::Note, &[class, topic, moment, allocation, ..]) => {
            let what = match class as u32 {
                request::VALUE => "a reading of the collector's state",
                request::PACE => "a plan for idle collection",
                _ => "an effect of the collector's",
            };
            let checksum = crc32fast::hash(bytes);
            format!(
                "{what} (topic {topic}, safepoint {moment}, allocation {allocation}, \
                 {} bytes with checksum {checksum:08x})",
                bytes.len()
            )
        }
        (Kind::End, &[end::EXIT, status, ..]) => format!("an exit with status {}", status as i32),
        (Kind::End, [end::TRAP, ..]) => format!("a trap: {text}"),
        (Kind::End, _) => "the host's closing of the guest".into(),
        _ => "the host's write to the port".into(),
    }
}
