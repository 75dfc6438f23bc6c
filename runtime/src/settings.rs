//! The run-time settings: a comma-separated list of `key=value` in the variable `COWRT`.

use core::num::NonZeroU32;
use cowrt_pollbudget::DEFAULT_QUANTUM;

/// The keys, as an error lists them.
pub const KNOWN_KEYS: &str =
    "quantum, gcstress, tracegc, verify, maxstack, seed, barriers, softlimit, hardlimit, frugal";

/// The value of every setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    /// `quantum`: polls for each slow path.
    pub quantum: NonZeroU32,
    /// `gcstress`: collect at every Nth allocation and Nth slow path, and poison. 0 is off.
    pub gc_stress: u32,
    /// `tracegc`: print a line for each collection.
    pub trace_gc: bool,
    /// `verify`: run the heap verifier after each collection.
    pub verify: bool,
    /// `maxstack`: the most bytes of saved frames and linear stack in one goroutine.
    pub max_stack_bytes: usize,
    /// `seed`: seeds select's choice among cases that are ready.
    pub seed: u64,
    /// `barriers`: use minor and incremental collection, if the program promises barriers.
    pub barriers: bool,
    /// `softlimit`: the bytes that the heap tries to stay within. 0 is no limit.
    pub soft_limit: usize,
    /// `hardlimit`: the bytes that the heap never grows past. 0 is no limit.
    pub hard_limit: usize,
    /// `frugal`: trade time for memory.
    pub frugal: bool,
}

/// An item of the list that cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BadSetting<'a> {
    /// The item, as typed.
    pub item: &'a [u8],
    /// What is wrong with it.
    pub cause: &'static str,
}

impl Settings {
    /// What an empty list gives.
    pub const DEFAULT: Self = Self {
        quantum: NonZeroU32::new(DEFAULT_QUANTUM).unwrap(),
        gc_stress: 0,
        trace_gc: false,
        verify: false,
        max_stack_bytes: 256 << 20,
        seed: 0,
        barriers: true,
        soft_limit: 0,
        hard_limit: 0,
        frugal: false,
    };

    /// Lays a list over these. Case, spaces and empty items do not matter, and the last of a key counts.
    #[inline(never)]
    pub fn with(self, list: &[u8]) -> Result<Self, BadSetting<'_>> {
        let mut settings = self;
        for item in list.split(|&byte| byte == b',').map(trim) {
            if !item.is_empty() {
                settings.apply(item).map_err(|cause| BadSetting { item, cause })?;
            }
        }
        Ok(settings)
    }

    fn apply(&mut self, item: &[u8]) -> Result<(), &'static str> {
        let (key, rest) = item.split_at(item.iter().take_while(|&&byte| byte != b'=').count());
        let (key, value) = (trim(key), trim(rest.get(1..).unwrap_or_default()));
        let is = |name: &str| is_named(key, name);
        let count = number(value).and_then(|number| u32::try_from(number).ok());
        let flag = count.filter(|&n| n <= 1).map(|n| n == 1).ok_or("the value must be 0 or 1");
        let bytes = || size(value).ok_or("the value must be a size such as 64M");
        if is("quantum") {
            let quantum = count.and_then(NonZeroU32::new);
            self.quantum = quantum.ok_or("the value must be a number from 1 to 4294967295")?;
        } else if is("gcstress") {
            self.gc_stress = count.ok_or("the value must be a number from 0 to 4294967295")?;
        } else if is("tracegc") {
            self.trace_gc = flag?;
        } else if is("verify") {
            self.verify = flag?;
        } else if is("maxstack") {
            self.max_stack_bytes = bytes()?;
        } else if is("softlimit") {
            self.soft_limit = bytes()?;
        } else if is("hardlimit") {
            self.hard_limit = bytes()?;
        } else if is("barriers") {
            self.barriers = flag?;
        } else if is("frugal") {
            self.frugal = flag?;
        } else if is("seed") {
            self.seed = count.ok_or("the value must be a number from 0 to 4294967295")?.into();
        } else {
            return Err("unknown key");
        }
        Ok(())
    }
}

// These three are not inlined, since every guest carries them.
#[inline(never)]
fn is_named(key: &[u8], name: &str) -> bool {
    key.len() == name.len() && key.iter().map(u8::to_ascii_lowercase).eq(name.bytes())
}

#[inline(never)]
fn trim(text: &[u8]) -> &[u8] {
    text.trim_ascii()
}

/// Saturates, so that a huge number is out of every range.
#[inline(never)]
fn number(digits: &[u8]) -> Option<u64> {
    digits.first()?;
    digits.iter().try_fold(0u64, |number, &byte| {
        let digit = u64::from(char::from(byte).to_digit(10)?);
        Some(if number < u64::MAX / 10 { number * 10 + digit } else { u64::MAX })
    })
}

/// A positive number of bytes, with an optional binary unit: `K`, `KB` or `KiB`, and so on.
fn size(text: &[u8]) -> Option<usize> {
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let (digits, unit) = text.split_at_checked(digits)?;
    let shift = match trim(unit) {
        [] | [b'b' | b'B'] => 0,
        [prefix] | [prefix, b'b' | b'B'] | [prefix, b'i' | b'I', b'b' | b'B'] => {
            10 * (1 + b"KMG".iter().position(|&known| known == prefix.to_ascii_uppercase())?)
        }
        _ => return None,
    };
    let bytes = number(digits)?.saturating_mul(1 << shift);
    (bytes != 0).then(|| usize::try_from(bytes).unwrap_or(usize::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(list: &str) -> Result<Settings, BadSetting<'_>> {
        Settings::DEFAULT.with(list.as_bytes())
    }

    #[test]
    fn untidy_lists_read_like_clean_ones() {
        let expected = Settings {
            quantum: NonZeroU32::MAX,
            gc_stress: 3,
            trace_gc: true,
            verify: true,
            max_stack_bytes: 2 << 20,
            ..Settings::DEFAULT
        };
        for list in [
            "quantum=4294967295,gcstress=3,tracegc=1,verify=1,maxstack=2M",
            " ,Quantum = 4294967295 ,, gcstress=9, GCSTRESS=03,tracegc=1,verify=1,maxstack=2 mib,\r\n",
        ] {
            assert_eq!(parse(list), Ok(expected));
        }
        assert_eq!(parse(" , "), Ok(Settings::DEFAULT));
    }

    #[test]
    fn sizes_take_binary_units() {
        let sizes = [("7", 7), ("7b", 7), ("3k", 3 << 10), ("5MB", 5 << 20), ("1 GiB", 1 << 30)];
        for (text, bytes) in sizes.into_iter().chain([("99999999999999999999G", usize::MAX)]) {
            assert_eq!(size(text.as_bytes()), Some(bytes), "{text}");
        }
    }

    #[test]
    fn a_bad_item_is_named() {
        let quanta = ["quantum=0", "quantum=4294967296", "quantum=-1", "quantum=1 2", "quantum="];
        let sizes = ["maxstack=0", "maxstack=M", "maxstack=1T", "maxstack=1.5G", "maxstack=1MM"];
        for item in [quanta, sizes].concat().into_iter().chain(["tracegc", "verify=2", "=1", "x=1"])
        {
            let list = std::format!("gcstress=1, {item} ,verify=1");
            assert_eq!(parse(&list).unwrap_err().item, item.as_bytes());
        }
    }

    #[test]
    fn the_listed_keys_are_known() {
        for key in KNOWN_KEYS.split(", ") {
            assert!(parse(&std::format!("{key}=1")).is_ok(), "{key}");
        }
        assert_eq!(parse("quantums=1").unwrap_err().cause, "unknown key");
    }
}
