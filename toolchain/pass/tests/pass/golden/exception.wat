;; A throw and its handler become plain code. `$unused` is dropped.
(module
  (tag $error (param i32))
  (func $unused)
  (func $check (param $n i32) (if (local.get $n) (then (throw $error (local.get $n)))))
  (func $try (export "try") (param $n i32) (result i32)
    (block $caught (result i32)
      (try_table (catch $error $caught) (call $check (local.get $n)))
      (i32.const 0))))
