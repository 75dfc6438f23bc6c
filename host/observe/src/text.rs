//! Amounts and names as people read them.

/// Three significant digits, and a unit.
pub fn duration(nanoseconds: u64) -> String {
    scaled(nanoseconds, 1000.0, &["ns", "µs", "ms", "s"])
}

/// As [`duration`]. A megabyte is 2^20 bytes, as in `tracegc`.
pub fn size(bytes: u64) -> String {
    scaled(bytes, 1024.0, &["B", "KB", "MB", "GB"])
}

fn scaled(amount: u64, step: f64, units: &[&str]) -> String {
    let (mut value, mut unit) = (amount as f64, 0);
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / step, unit + 1);
    }
    let decimals =
        if unit == 0 { 0 } else { usize::from(value < 99.95) + usize::from(value < 9.995) };
    format!("{value:.decimals$} {}", units[unit])
}

pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

/// A guest's name, without what a terminal would act on or XML refuses.
pub fn printable(name: &str) -> String {
    let is_bad = |char: char| char.is_control() || matches!(char, '\u{fffe}' | '\u{ffff}');
    name.replace(is_bad, "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_keep_three_digits() {
        let durations = [0, 999, 1_000, 12_340, 999_499, 999_500, 3_600_000_000_000].map(duration);
        let expected = ["0 ns", "999 ns", "1.00 µs", "12.3 µs", "999 µs", "1.00 ms", "3600 s"];
        assert_eq!(durations, expected);
        assert_eq!([24, 1536, 120 << 20].map(size), ["24 B", "1.50 KB", "120 MB"]);
    }
}
