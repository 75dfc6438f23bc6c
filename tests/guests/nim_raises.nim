## A goroutine's exception must not reach the handler of the one that started it.

import cowrt

try:
  go proc () = raise newException(IOError, "in a goroutine")
  yieldNow()
except IOError:
  echo "caught by another"
