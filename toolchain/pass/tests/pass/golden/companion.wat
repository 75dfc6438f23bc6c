;; Across the call only `$below` is live, which is outside one of two objects. The choice gets one slot.
(module (memory 1)
  (func $wait (loop (br_if 0 (i32.load (i32.const 0)))))
  (func $pick (export "pick") (param $a i32) (param $b i32) (param $first i32) (result f32) (local $below i32)
    (if (local.get $first)
      (then (local.set $below (i32.sub (local.get $a) (i32.const 8))))
      (else (local.set $below (i32.sub (local.get $b) (i32.const 8)))))
    (call $wait)
    (f32.load offset=8 (local.get $below))))
