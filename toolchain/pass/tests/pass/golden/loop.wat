;; A loop whose only site is its own poll: nothing cold is left inside it, and it is unrolled.
(module (memory 1)
  (func $count (export "count") (param $n i32) (result i64) (local $total i64)
    (loop $again
      (local.set $total (i64.add (local.get $total) (i64.const 3)))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $total)))
