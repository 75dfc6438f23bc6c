//! Lengths of time as people type them.

use std::time::Duration;

/// Parses `10`, which is seconds, `1.5s`, `500 ms`, `2m` or `1h`.
pub fn parse(text: &str) -> Result<Duration, String> {
    let text = text.trim().to_ascii_lowercase();
    let number = text.trim_end_matches(char::is_alphabetic);
    let seconds = match &text[number.len()..] {
        "ms" => 1e-3,
        "" | "s" | "sec" => 1.0,
        "m" | "min" => 60.0,
        "h" => 3600.0,
        unit => return Err(format!("`{unit}` is not a unit: use ms, s, m or h, as in 10s")),
    };
    let count = number.trim_end().parse::<f64>().ok().filter(|&count| count > 0.0);
    let count = count.ok_or("expected a time above 0, such as 10s")?;
    Duration::try_from_secs_f64(count * seconds).map_err(|_| "the time is too long".into())
}

#[cfg(test)]
mod tests {
    use super::{Duration, parse};

    #[test]
    fn spellings_of_one_time_agree() {
        for text in ["90", "90s", " 90 S\r\n", "90000ms", "1.5m", "1.5 min", "0.025h"] {
            assert_eq!(parse(text), Ok(Duration::from_secs(90)), "{text}");
        }
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["", "s", "0", "-1", "nan", "inf", "1d", "1m30s", "1e30"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn no_text_panics() {
        crate::fuzz::text(" 128.5 ms", |text| _ = parse(text));
    }
}
