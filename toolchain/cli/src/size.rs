//! Sizes as people type them.

/// Parses `4096`, `128M`, `128MiB`, `128 mb` or `1.5G`. Every unit is a power of 1,024.
pub fn parse(text: &str) -> Result<usize, String> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let shift = match unit {
        "" | "b" => 0,
        "k" | "kb" | "kib" => 10,
        "m" | "mb" | "mib" => 20,
        "g" | "gb" | "gib" => 30,
        _ => return Err(format!("`{unit}` is not a unit: use K, M or G, as in 128M")),
    };
    let number = number.trim_end().parse::<f64>().ok().filter(|number| number.is_sign_positive());
    let bytes = number.ok_or("expected a size such as 128M")? * f64::from(1 << shift);
    if bytes >= usize::MAX as f64 {
        return Err("the size is too large".into());
    }
    Ok(bytes as usize)
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn spellings_of_one_size_agree() {
        for text in ["134217728", "128M", "128MiB", "128mb", " 128 MB\r\n", "131072k", "0.125G"] {
            assert_eq!(parse(text), Ok(128 << 20), "{text}");
        }
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["", "M", "-1M", "12Q", "1e3", "inf", "1.2.3", "99999999999999999999G"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn no_text_panics() {
        crate::fuzz::text(" 128.5 MiB", |text| _ = parse(text));
    }
}
