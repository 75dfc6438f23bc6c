//! The runtime's imports, which [`cowrt_abi::intrinsic`] describes.

use anyhow::{Result, bail};
use cowrt_abi::{intrinsic as name, part};
use wasm_encoder::{FuncType, ValType::I32};

use crate::word::Word;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intrinsic {
    Poll,
    Suspend,
    Start,
    Enter,
    EnterExport,
    EnterCallback,
    Resume,
    Discard,
    Thrown,
    SetResult,
    CallExport,
    StackPointer,
    SetStackPointer,
    StackLimit,
    SetStackLimit,
    IsAlloc,
    IsAllocNoScan,
    IsAllocStruct,
    Pads,
    Catch,
    Throw,
    Describe,
    GlobalWords,
    GlobalWord,
    StaticWords,
    StaticWord,
    HasRetained,
    FindsUnaligned,
    NeverInlined,
    NeverSuspends,
    /// With the name of a [part](cowrt_abi::part).
    Link(&'static str),
    Test(&'static str),
}

impl Intrinsic {
    pub fn named(import: &str) -> Result<Self> {
        let part = |prefix| part::ALL.iter().find(|&&it| import.strip_prefix(prefix) == Some(it));
        Ok(match import {
            name::POLL => Self::Poll,
            name::SUSPEND => Self::Suspend,
            name::START => Self::Start,
            name::ENTER => Self::Enter,
            name::ENTER_EXPORT => Self::EnterExport,
            name::ENTER_CALLBACK => Self::EnterCallback,
            name::RESUME => Self::Resume,
            name::DISCARD => Self::Discard,
            name::THROWN => Self::Thrown,
            name::SET_RESULT => Self::SetResult,
            name::CALL_EXPORT => Self::CallExport,
            name::STACK_POINTER => Self::StackPointer,
            name::SET_STACK_POINTER => Self::SetStackPointer,
            name::STACK_LIMIT => Self::StackLimit,
            name::SET_STACK_LIMIT => Self::SetStackLimit,
            name::IS_ALLOC => Self::IsAlloc,
            name::IS_ALLOC_NOSCAN => Self::IsAllocNoScan,
            name::IS_ALLOC_STRUCT => Self::IsAllocStruct,
            name::PADS => Self::Pads,
            name::CATCH => Self::Catch,
            name::THROW => Self::Throw,
            name::DESCRIBE => Self::Describe,
            name::GLOBAL_WORDS => Self::GlobalWords,
            name::GLOBAL_WORD => Self::GlobalWord,
            name::STATIC_WORDS => Self::StaticWords,
            name::STATIC_WORD => Self::StaticWord,
            name::HAS_RETAINED => Self::HasRetained,
            name::FINDS_UNALIGNED => Self::FindsUnaligned,
            name::NEVER_INLINED => Self::NeverInlined,
            name::NEVER_SUSPENDS => Self::NeverSuspends,
            _ if let Some(part) = part(part::LINK_PREFIX) => Self::Link(part),
            _ if let Some(part) = part(part::TEST_PREFIX) => Self::Test(part),
            _ => bail!(
                "the module imports `{}.{import}`, which this version of the pass does not supply",
                name::MODULE
            ),
        })
    }

    pub fn signature(self, word: Word) -> FuncType {
        let word = word.ty();
        match self {
            Self::Poll
            | Self::IsAlloc
            | Self::IsAllocNoScan
            | Self::IsAllocStruct
            | Self::Pads
            | Self::FindsUnaligned
            | Self::NeverInlined
            | Self::NeverSuspends
            | Self::Link(_) => FuncType::new([], []),
            Self::Suspend | Self::StackPointer | Self::StackLimit => FuncType::new([], [word]),
            Self::Discard | Self::SetResult | Self::SetStackPointer | Self::SetStackLimit => {
                FuncType::new([word], [])
            }
            Self::Thrown
            | Self::GlobalWords
            | Self::StaticWords
            | Self::HasRetained
            | Self::Test(_) => FuncType::new([], [I32]),
            Self::Start => FuncType::new([word, I32], []),
            Self::Enter => FuncType::new([word, word], [word]),
            Self::EnterExport | Self::GlobalWord | Self::StaticWord => FuncType::new([I32], [word]),
            Self::EnterCallback => FuncType::new([word; 3], [word]),
            Self::Resume => FuncType::new([word], [word]),
            Self::CallExport | Self::Throw => FuncType::new([I32], []),
            Self::Catch => FuncType::new([word, word], [I32]),
            Self::Describe => FuncType::new([I32, I32, word, I32], [I32]),
        }
    }

    /// The collector and the scheduler use some intrinsics even when they are linked on their own.
    pub fn needs_runtime(self) -> bool {
        !matches!(self, Self::Link(_) | Self::Test(_))
    }

    pub fn suspends(self) -> bool {
        matches!(self, Self::Poll | Self::Suspend | Self::CallExport | Self::Catch)
    }
}
