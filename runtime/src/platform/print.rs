//! Messages on standard error, without `core::fmt`.

use super::system::{exit, write_error};

/// Text on its way to standard error. A short line takes one write.
pub struct Line {
    buffer: [u8; 160],
    length: usize,
    to_error: bool,
    to_host: bool,
}

impl Line {
    /// Starts a line with `text`.
    pub fn new(text: &str) -> Self {
        let mut line = Self { buffer: [0; _], length: 0, to_error: true, to_host: false };
        line.text(text);
        line
    }

    /// Starts the report of a fatal condition, which [`exit`](Self::exit) ends.
    pub fn fatal(cause: &str) -> Self {
        #[cfg(all(feature = "owners", target_os = "wasi"))]
        super::backlog::flush();
        let mut line = Self::new("cowrt: ");
        line.to_host = true;
        line.text(cause);
        line
    }

    /// Starts the port's message anew. Nothing is printed.
    pub(crate) fn for_host() -> Self {
        super::port::with(|port| port.message_length = 0);
        Self { to_error: false, to_host: true, ..Self::new("") }
    }

    /// Adds text.
    pub fn text(&mut self, text: &str) -> &mut Self {
        self.bytes(text.as_bytes())
    }

    /// Adds text that need not be UTF-8.
    #[inline(never)]
    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        for &byte in bytes {
            if self.length >= self.buffer.len() {
                self.flush();
            }
            self.buffer[self.length] = byte;
            self.length += 1;
        }
        self
    }

    /// Adds a number in decimal.
    pub fn number(&mut self, number: u64) -> &mut Self {
        self.digits(number, 10)
    }

    /// Adds an address in hexadecimal.
    pub fn address(&mut self, address: usize) -> &mut Self {
        self.text("0x").digits(address as u64, 16)
    }

    /// Adds `amount / unit`, rounded to one decimal.
    pub fn tenths(&mut self, amount: u64, unit: u64) -> &mut Self {
        let tenths = (amount.saturating_mul(10) / (unit / 2).max(1)).div_ceil(2);
        self.number(tenths / 10).text(".").number(tenths % 10)
    }

    #[inline(never)]
    fn digits(&mut self, number: u64, radix: u64) -> &mut Self {
        let radix = radix.max(2);
        let mut place = 1;
        while number / place >= radix {
            place *= radix;
        }
        while place != 0 {
            self.bytes(&[b"0123456789abcdef"[(number / place % radix) as usize % 16]]);
            place /= radix;
        }
        self
    }

    fn flush(&mut self) {
        let bytes = self.buffer.get(..self.length).unwrap_or_default();
        if self.to_host {
            super::port::add_to_message(bytes);
        }
        if self.to_error {
            super::journal::unrecorded(|| write_error(bytes));
        }
        self.length = 0;
    }

    /// Ends the line and writes it.
    pub fn print(&mut self) {
        self.text("\n").flush();
    }

    /// Prints the line and ends the program with the status of a fatal condition.
    pub fn exit(&mut self) -> ! {
        self.print();
        exit(cowrt_abi::FATAL_STATUS)
    }
}

/// The value of a call of the heap's, whose error is fatal.
#[inline]
pub fn or_fatal<T>(result: Result<T, cowrt_gc::Error>) -> T {
    result.unwrap_or_else(|error| fatal(error.message()))
}

/// Prints `cowrt: ` and the cause, and ends the program with status 2.
#[cold]
#[inline(never)]
pub fn fatal(cause: &str) -> ! {
    Line::fatal(cause).exit()
}

/// An empty write to standard error, which only gives the host control.
#[cfg(feature = "owners")]
#[allow(unsafe_code)]
pub fn write_nothing() {
    const STANDARD_ERROR: u32 = 2;
    // SAFETY: no byte is read.
    unsafe { super::system::write_once(STANDARD_ERROR, [].as_ptr(), 0) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_as_core_would_print_them() {
        let mut line = Line::new("");
        line.number(0).text(" ").number(10).text(" ").number(u64::MAX).text(" ").address(0xa0f0);
        line.text(" ").tenths(1_949, 1_000).text(" ").tenths(1_950, 1_000);
        assert_eq!(&line.buffer[..line.length], b"0 10 18446744073709551615 0xa0f0 1.9 2.0");
    }
}
