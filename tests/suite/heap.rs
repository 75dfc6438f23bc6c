//! Allocation: the objects that it gives, and the memory that it takes.

use std::fs::File;
use std::process::Command;
use std::time::Duration;

use crate::harness::{
    DEFAULT, ENGINES, Guest, all_hold, every_case_at_both_levels, execute, scratch,
};

#[test]
fn objects() {
    every_case_at_both_levels(&["objects.c"]);
}

#[test]
fn growth() {
    every_case_at_both_levels(&["growth.c"]);
}

#[test]
fn malloc_family() {
    every_case_at_both_levels(&["malloc.c", "-fno-builtin", "-Wno-non-power-of-two-alignment"]);
}

/// Writes random bytes, or prose-like text after gzip, from a fixed seed.
const MAKE_DATA: &str = "
    const [path, kind, size] = process.argv.slice(1);
    const noise = crypto.createCipheriv('aes-128-ctr', Buffer.alloc(16), Buffer.alloc(16))
        .update(Buffer.alloc(+size));
    const word = (byte, at) => (byte * noise[at >> 1] * 7919).toString(36);
    const data = kind === 'random' ? noise : zlib.gzipSync(Array.from(noise, word).join(' '));
    fs.writeFileSync(path, data.subarray(0, +size));";

/// The bounds are those of the table in docs/internals/collector.md.
#[test]
fn random_and_compressed_data_keep_a_bounded_amount() {
    let guest = Guest::build(&["retention.c", "-O2"]);
    // The KiB of data, how it is held, the size of what is dropped, and the most KiB kept.
    let rows = [
        (16, "scanned", 1000, 16),
        (16, "scanned", 100_000, 512),
        (1024, "scanned", 64, 32),
        (1024, "scanned", 1000, 512),
        (1024, "scanned", 10_000, 32 << 10),
        (1024, "unscanned", 100_000, 0),
    ];
    for (kind, engine) in ["random", "compressed"].into_iter().zip(ENGINES) {
        all_hold(rows.map(|(kibibytes, how, size, most)| {
            let data = scratch(&format!("{kind}-{kibibytes}.bin"));
            let length = (kibibytes << 10).to_string();
            let mut make = Command::new("node");
            make.args(["-e", MAKE_DATA]).arg(&data).args([kind, &length]);
            execute(&mut make, Duration::from_secs(60)).output();
            let mut command =
                guest.command(engine, &[], DEFAULT, &[how, &size.to_string(), &length]);
            let printed = command.stdin(File::open(data).unwrap()).output().unwrap();
            let text = String::from_utf8(printed.stdout).unwrap();
            println!("{kibibytes} KiB {kind}, {how}, beside objects of {size} B: {text}");
            match text.trim().strip_prefix("kept ").map(str::parse::<u32>) {
                Some(Ok(kept)) if kept <= most => Ok(()),
                _ => Err(format!("{command:?} may keep {most} KiB, and said {text:?}")),
            }
        }));
    }
}

fn soak(gigabytes: &str) {
    for (promise, engine) in [&[][..], &["--promise=barriers"]].into_iter().zip(ENGINES) {
        let guest = Guest::build(&[&["soak.c", "-O2"], promise].concat()).long_running();
        println!("{}", guest.run(engine, DEFAULT, &[gigabytes]).output());
    }
}

#[test]
fn four_gigabytes_end_with_flat_memory() {
    soak("4");
}

#[test]
#[ignore = "takes a minute"]
fn a_soak_ends_with_flat_memory() {
    soak("100");
}
