(def node (fn (i)
  (def a (map)) (def b (map))
  (put a "peer" b) (put b "peer" a)
  (def again (fn () again))
  (put a "f" again)
  a))
(def i 0)
(while (< i 200000) (node i) (set i (+ i 1)))
i
