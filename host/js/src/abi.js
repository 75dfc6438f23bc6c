// The constants of abi/. tests/suite/abi/javascript.rs generates this file; to update it, run
// UPDATE_EXPECT=1 cargo test --release -p cowrt-tests abi::javascript

export const PROTOCOL = 1;
export const WASI_MODULE = "wasi_snapshot_preview1";
export const BARE_MODULE = "cowrt_host";
export const RESULTS_SECTION = "cowrt.results:";
export const SIGNATURES_SECTION = "cowrt.signatures";
export const MESSAGE_BYTES = 2048;
export const NO_TIMER = 18446744073709551615n;
export const RUNTIME_PREFIX = "cowrt.";
export const PASS_MODULE = "cowrt";
export const SETTINGS_VARIABLE = "COWRT";
export const VECTOR_BYTES = 8;
export const SUBSCRIPTION_BYTES = 48;
export const EVENT_BYTES = 32;
export const PROGRAM_ORIGIN = 0;
export const LOG_MAGIC = "cowrt events";
export const LOG_VERSION = 1;
export const FIRST_DESCRIPTOR = 2147483392;
export const RECORD_HEADER_BYTES = 16;
export const MAX_RECORD_BYTES = 65536;
export const MAX_ENGINE_FRAMES = 4096;
export const ALLOCATION_PERIOD = 32768;
export const LEAST_IMPORT_NANOSECONDS = 10000;

export const PortOffset = Object.freeze({
  PROTOCOL: 0,
  MODE: 4,
  STATE: 8,
  RESUMING: 12,
  GOROUTINE: 16,
  SLICE_NANOSECONDS: 24,
  NANOSECONDS: 32,
  MESSAGE_LENGTH: 44,
  MESSAGE: 48,
});

export const Mode = Object.freeze({
  SYNC: 0,
  ASYNC: 1,
  MAIN: 2,
  RESULTS: 3,
});

export const State = Object.freeze({
  RETURNED: 0,
  RUNNABLE: 1,
  ASLEEP: 2,
  WAITING: 3,
  IDLE: 4,
  ENDED: 5,
  FAILED: 6,
  BUSY: 7,
  PANICKED: 8,
});

export const Cancel = Object.freeze({
  ENDING: 0,
  LATER: 1,
  IN_IMPORT: 2,
});

export const Want = Object.freeze({
  TIMELINE: 1,
  SNAPSHOTS: 2,
  SNAPSHOT_NOW: 4,
});

export const Kind = Object.freeze({
  CLOCK: 0,
  SAMPLE: 1,
  ALLOCATION: 2,
  ENGINE_FRAMES: 256,
  IMPORT: 257,
  END: 258,
});

export const End = Object.freeze({
  EXIT: 0,
  TRAP: 1,
  STOPPED: 2,
  CLOSED: 3,
});
