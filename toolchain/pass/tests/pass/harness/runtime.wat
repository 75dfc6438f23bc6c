;; The least runtime that the pass's output can run on: one goroutine, and tiny budgets.
;; It has a memory and a table of its own, so it can be added to any module.
;;
;; The harness replaces WORD with i32 or i64, IMAGE with the record, and UNWIND_BYTES with the
;; address of that field. Memory: the record at 16, the root chain at 248, saved frames between
;; 64 KiB and 4 MiB, and the unwind buffer above them.
(module
  (import "cowrt" "start" (func $start (param WORD i32)))
  (import "cowrt" "enter" (func $enter (param WORD WORD) (result WORD)))
  (import "cowrt" "resume" (func $resume (param WORD) (result WORD)))
  (import "cowrt" "call_export" (func $call_export (param i32)))
  (import "cowrt" "thrown" (func $thrown (result i32)))
  (import "cowrt" "link_collector" (func $link_collector))

  (memory WORD 65)
  (table 7 funcref)
  (elem (table 0) (i32.const 1) func $run_export $slow_path $grow_stack $body $retain $stored)
  (data (WORD.const 16) "IMAGE")

  (global $stack_pointer (mut WORD) (WORD.const 0))
  ;; Bit n says whether the nth slow path from now suspends, or lets the goroutine go on.
  ;; Budgets are of one poll if all bits are alike, and else of up to four.
  (global $pattern (export "harness.pattern") (mut i32) (i32.const -1))
  (global $suspensions (export "harness.suspensions") (mut i32) (i32.const 0))
  ;; Why the runtime trapped: 1 for an uncaught exception, 2 for a stack overflow.
  (global $fatal (export "harness.fatal") (mut i32) (i32.const 0))
  ;; If not 0: a value to look for in the saved frames, and the suspensions that did not show it.
  (global $watched (export "harness.watched") (mut i32) (i32.const 0))
  (global $misses (export "harness.misses") (mut i32) (i32.const 0))
  (global $retained (export "harness.retained") (mut i32) (i32.const 0))
  (global $export (mut i32) (i32.const 0))

  (func $body (param WORD) (call $call_export (global.get $export)))

  (func $slow_path (result i32)
    (call $link_collector)
    (global.set $pattern (i32.rotr (global.get $pattern) (i32.const 1)))
    (i32.or
      (i32.and (global.get $pattern) (i32.const 0x80000000))
      (i32.add (i32.const 1)
        (i32.and (i32.const 3) (i32.xor (global.get $pattern) (i32.shr_u (global.get $pattern) (i32.const 1)))))))

  (func $grow_stack (param WORD WORD) (result WORD) (unreachable))

  (func $stored (param WORD WORD))
  (func $retain (param WORD) (global.set $retained (i32.add (global.get $retained) (i32.const 1))))

  (func $watch (param $at WORD)
    (loop $next
      (if (i32.eq (i32.load (local.get $at)) (global.get $watched)) (then (return)))
      (br_if $next (WORD.lt_u (local.tee $at (WORD.add (local.get $at) (WORD.const 4))) (WORD.const 0x400000))))
    (global.set $misses (i32.add (global.get $misses) (i32.const 1))))

  (func $run_export (param i32) (result i32) (local $top WORD) (local $end WORD) (local $frame WORD)
    (global.set $export (local.get 0))
    (global.set $fatal (i32.const 0))
    (drop (memory.grow (WORD.sub
      (WORD.add (WORD.const 65) (WORD.shr_u (WORD.load (WORD.const UNWIND_BYTES)) (WORD.const 16)))
      (memory.size))))
    (call $start (WORD.const 0x400000) (i32.const 1))
    (local.set $top (WORD.const 0x400000))
    (local.set $end (call $enter (WORD.const 4) (WORD.const 0)))
    (loop $drive
      (if (WORD.ne (local.get $end) (WORD.const 0))
        (then
          (global.set $suspensions (i32.add (global.get $suspensions) (i32.const 1)))
          (local.set $end (WORD.sub (local.get $end) (WORD.const 0x400000)))
          (if (WORD.gt_u (local.get $end) (WORD.load (WORD.const UNWIND_BYTES))) (then (unreachable)))
          (local.set $top (WORD.sub (local.get $top) (local.get $end)))
          (if (WORD.ge_s (local.get $top) (WORD.const 0x10000))
            (then (memory.copy (local.get $top) (WORD.const 0x400000) (local.get $end))))
          (memory.fill (WORD.const 0x400000) (i32.const 0) (local.get $end))
          (if (WORD.lt_s (local.get $top) (WORD.const 0x10000))
            (then (global.set $fatal (i32.const 2)) (unreachable)))
          (if (global.get $watched) (then (call $watch (local.get $top))))))
      (if (WORD.lt_u (local.get $top) (WORD.const 0x400000))
        (then
          (local.set $frame (local.get $top))
          (local.set $top (WORD.add (local.get $top)
            (WORD.and (WORD.load offset=8 (local.get $top)) (WORD.const 0x7fffc))))
          (local.set $end (call $resume (local.get $frame)))
          (br $drive))))
    (if (call $thrown) (then (global.set $fatal (i32.const 1)) (unreachable)))
    (i32.const 1)))
