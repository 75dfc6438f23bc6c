## The trees workload, the same under each of Nim's memory managers.

type
  # Lets ORC leave these out of its search for cycles.
  Node {.acyclic.} = ref object
    left, right: Node
  Timespec {.importc: "struct timespec", header: "<time.h>".} = object
    tv_sec, tv_nsec: int64

const maxDepth = 18

proc microseconds(): int64 =
  var time: Timespec
  {.emit: "clock_gettime(CLOCK_MONOTONIC, &`time`);".}
  time.tv_sec * 1_000_000 + time.tv_nsec div 1000

proc build(depth: int): Node =
  if depth == 0: Node() else: Node(left: build(depth - 1), right: build(depth - 1))

proc count(node: Node): int =
  if node.left == nil: 1 else: 1 + count(node.left) + count(node.right)

proc buildAndCount(depth: int): int {.noinline.} = count(build(depth))

proc main() =
  let start = microseconds()
  var check = buildAndCount(maxDepth + 1)
  let kept = build(maxDepth)
  for depth in countup(4, maxDepth, 4):
    for _ in 1 .. 1 shl (maxDepth - depth + 4):
      check += buildAndCount(depth)
  check += count(kept)
  echo "trees check ", check, " us ", microseconds() - start

main()
