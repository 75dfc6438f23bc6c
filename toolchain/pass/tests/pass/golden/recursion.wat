;; Calls that may suspend, in a function that is charged for its depth.
(module
  (func $fib (export "fib") (param $n i32) (result f64)
    (if (result f64) (i32.lt_u (local.get $n) (i32.const 2))
      (then (f64.const 1))
      (else
        (f64.add
          (call $fib (i32.sub (local.get $n) (i32.const 1)))
          (call $fib (i32.sub (local.get $n) (i32.const 2))))))))
