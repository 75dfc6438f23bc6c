;; A swap of bytes polls like any other loop, and has what each word points to retained.
(module (memory 1)
  (func $swap (export "swap") (param $a i32) (param $b i32) (param $n i32) (local $byte i32)
    (loop $again
      (local.set $byte (i32.load8_u (local.get $a)))
      (i32.store8 (local.get $a) (i32.load8_u (local.get $b)))
      (i32.store8 (local.get $b) (local.get $byte))
      (local.set $a (i32.add (local.get $a) (i32.const 1)))
      (local.set $b (i32.add (local.get $b) (i32.const 1)))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))))
