//! The three kinds of guest.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Target {
    /// WASI preview 1, with wasi-libc.
    #[default]
    P1,
    /// No WASI and no libc.
    J32,
    /// The same, with 64-bit addresses.
    J64,
}

impl Target {
    pub fn named(name: &str) -> Option<Self> {
        // Threads need no target of their own.
        match name.strip_suffix("-threads").unwrap_or(name) {
            "wasm32-wasi" | "wasm32-wasip1" | "wasm32-unknown-wasi" | "wasm32-unknown-wasip1" => {
                Some(Self::P1)
            }
            "wasm32" | "wasm32-unknown-unknown" => Some(Self::J32),
            "wasm64" | "wasm64-unknown-unknown" => Some(Self::J64),
            _ => None,
        }
    }

    pub fn triple(self) -> &'static str {
        match self {
            Self::P1 => "wasm32-wasip1",
            Self::J32 => "wasm32-unknown-unknown",
            Self::J64 => "wasm64-unknown-unknown",
        }
    }

    pub fn has_libc(self) -> bool {
        self == Self::P1
    }
}
