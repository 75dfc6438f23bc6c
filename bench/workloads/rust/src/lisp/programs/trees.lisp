(def tree (fn (d) (if (< d 1) nil (cons (tree (- d 1)) (tree (- d 1))))))
(def keep (tree 18)) (def i 0)
(while (< i 100) (tree 13) (set i (+ i 1)))
i
