;; The two shapes of lazy resume, written by hand around one function, and suspended for real.
;;
;; Fuel is passed to and returned from each call. It counts polls down in its high bits, is 0 while
;; the goroutine unwinds, and is -8192 in a call that resumes a frame. A frame is {site, n, partial}.
;; The command writes {nanoseconds, result} as two i64 for each variant, in the order of `_start`.
(module
  (import "wasi_snapshot_preview1" "clock_time_get" (func $clock (param i32 i64 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1)

  (global $suspend (mut i32) (i32.const 0)) ;; whether a slow path suspends
  (global $fuel (mut i32) (i32.const 0))
  (global $cursor (mut i32) (i32.const 1024)) ;; in the reserve, which starts at 1024
  (global $frame (mut i32) (i32.const 0)) ;; the frame being resumed
  (global $result (mut i32) (i32.const 0)) ;; what its callee returned
  (global $report (mut i32) (i32.const 64))

  (func $plain (param $n i32) (result i32)
    (if (i32.lt_s (local.get $n) (i32.const 2)) (then (return (local.get $n))))
    (i32.add
      (call $plain (i32.sub (local.get $n) (i32.const 1)))
      (call $plain (i32.sub (local.get $n) (i32.const 2)))))

  ;; Saves a frame. Returns 0 to go on unwinding, or 1 if a slow path lets the frame continue.
  (func $save (param $site i32) (param $n i32) (param $partial i32) (param $b i32) (result i32)
    (i32.store (global.get $cursor) (local.get $site))
    (i32.store offset=4 (global.get $cursor) (local.get $n))
    (i32.store offset=8 (global.get $cursor) (local.get $partial))
    (if (local.get $b)
      (then
        (global.set $fuel (i32.const 0x3ff001))
        (if (i32.eqz (global.get $suspend))
          (then (global.set $frame (global.get $cursor)) (return (i32.const 1))))))
    (global.set $cursor (i32.add (global.get $cursor) (i32.const 12)))
    (i32.const 0))

  ;; In place: the dispatch hides in the cold branch of the entry poll.
  (func $in_place (param $n i32) (param $b i32) (result i32 i32) (local $partial i32) (local $r i32)
    (block $leave (result i32)
      (block $second
        (block $first
          (block $start
            (br_if $start (i32.ge_s (local.tee $b (i32.sub (local.get $b) (i32.const 4096))) (i32.const 0)))
            (drop (br_if $leave (i32.const 0) (i32.ge_s (local.get $b) (i32.const -4096))))
            (local.set $n (i32.load offset=4 (global.get $frame)))
            (local.set $partial (i32.load offset=8 (global.get $frame)))
            (local.set $r (global.get $result))
            (local.set $b (global.get $fuel))
            (br_table $start $first $second (i32.load (global.get $frame))))
          (if (i32.lt_s (local.get $n) (i32.const 2)) (then (return (local.get $n) (local.get $b))))
          (call $in_place (i32.sub (local.get $n) (i32.const 1)) (local.get $b))
          (local.set $b) (local.set $r)
          (br_if $first (local.get $b))
          (br $leave (i32.const 1)))
        (local.set $partial (local.get $r))
        (call $in_place (i32.sub (local.get $n) (i32.const 2)) (local.get $b))
        (local.set $b) (local.set $r)
        (br_if $second (local.get $b))
        (br $leave (i32.const 2)))
      (return (i32.add (local.get $partial) (local.get $r)) (local.get $b)))
    (if (call $save (local.get $n) (local.get $partial) (local.get $b))
      (then (return (call $in_place (i32.const 0) (i32.const -8192)))))
    (i32.const 0) (i32.const 0))

  ;; Twin: the function itself only saves...
  (func $hot (param $n i32) (param $b i32) (result i32 i32) (local $partial i32) (local $r i32)
    (block $leave (result i32)
      (block $start
        (br_if $start (i32.ge_s (local.tee $b (i32.sub (local.get $b) (i32.const 4096))) (i32.const 0)))
        (br $leave (i32.const 0)))
      (if (i32.lt_s (local.get $n) (i32.const 2)) (then (return (local.get $n) (local.get $b))))
      (block $first
        (call $hot (i32.sub (local.get $n) (i32.const 1)) (local.get $b))
        (local.set $b) (local.set $partial)
        (br_if $first (local.get $b))
        (br $leave (i32.const 1)))
      (block $second
        (call $hot (i32.sub (local.get $n) (i32.const 2)) (local.get $b))
        (local.set $b) (local.set $r)
        (br_if $second (local.get $b))
        (br $leave (i32.const 2)))
      (return (i32.add (local.get $partial) (local.get $r)) (local.get $b)))
    (if (call $save (local.get $n) (local.get $partial) (local.get $b)) (then (return (call $twin))))
    (i32.const 0) (i32.const 0))

  ;; ...and a second copy of it restores.
  (func $twin (result i32 i32) (local $n i32) (local $b i32) (local $partial i32) (local $r i32)
    (local.set $n (i32.load offset=4 (global.get $frame)))
    (local.set $partial (i32.load offset=8 (global.get $frame)))
    (local.set $r (global.get $result))
    (local.set $b (global.get $fuel))
    (block $leave (result i32)
      (block $second
        (block $first
          (block $start (br_table $start $first $second (i32.load (global.get $frame))))
          (if (i32.lt_s (local.get $n) (i32.const 2)) (then (return (local.get $n) (local.get $b))))
          (call $hot (i32.sub (local.get $n) (i32.const 1)) (local.get $b))
          (local.set $b) (local.set $r)
          (br_if $first (local.get $b))
          (br $leave (i32.const 1)))
        (local.set $partial (local.get $r))
        (call $hot (i32.sub (local.get $n) (i32.const 2)) (local.get $b))
        (local.set $b) (local.set $r)
        (br_if $second (local.get $b))
        (br $leave (i32.const 2)))
      (return (i32.add (local.get $partial) (local.get $r)) (local.get $b)))
    (drop (call $save (local.get $n) (local.get $partial) (local.get $b)))
    (i32.const 0) (i32.const 0))

  ;; The driver: keeps saved frames on a stack below 8192, and resumes only the innermost.
  (func $drive (param $twin i32) (param $n i32) (result i32) (local $top i32) (local $b i32)
    (local.set $top (i32.const 8192))
    (if (result i32 i32) (local.get $twin)
      (then (call $hot (local.get $n) (i32.const 0x3ff001)))
      (else (call $in_place (local.get $n) (i32.const 0x3ff001))))
    (loop $next (param i32 i32)
      (local.set $b) (global.set $result)
      (if (local.get $b) (then (global.set $fuel (local.get $b))))
      (block $moved
        (loop $move
          (br_if $moved (i32.eq (global.get $cursor) (i32.const 1024)))
          (global.set $cursor (i32.sub (global.get $cursor) (i32.const 4)))
          (i32.store (local.tee $top (i32.sub (local.get $top) (i32.const 4))) (i32.load (global.get $cursor)))
          (br $move)))
      (if (i32.lt_u (local.get $top) (i32.const 8192))
        (then
          (global.set $frame (local.get $top))
          (local.set $top (i32.add (local.get $top) (i32.const 12)))
          (if (result i32 i32) (local.get $twin)
            (then (call $twin))
            (else (call $in_place (i32.const 0) (i32.const -8192))))
          (br $next))))
    (global.get $result))

  (func $now (result i64) (drop (call $clock (i32.const 1) (i64.const 0) (i32.const 0))) (i64.load (i32.const 0)))

  (func $record (param $start i64) (param $result i32)
    (i64.store (global.get $report) (i64.sub (call $now) (local.get $start)))
    (i64.store offset=8 (global.get $report) (i64.extend_i32_u (local.get $result)))
    (global.set $report (i32.add (global.get $report) (i32.const 16))))

  (func (export "_start")
    (call $record (call $now) (call $plain (i32.const 38)))
    (loop $mode
      (call $record (call $now) (call $drive (i32.const 0) (i32.const 38)))
      (call $record (call $now) (call $drive (i32.const 1) (i32.const 38)))
      (global.set $suspend (i32.eqz (global.get $suspend)))
      (br_if $mode (global.get $suspend)))
    (i32.store (i32.const 16) (i32.const 64))
    (i32.store (i32.const 20) (i32.sub (global.get $report) (i32.const 64)))
    (drop (call $write (i32.const 1) (i32.const 16) (i32.const 1) (i32.const 24)))))
