## Plain Nim: nothing here knows of cowrt. The argument is the number of rounds.

import std/[json, os, strutils, tables]

proc order(id: int): JsonNode =
  result = %*{"id": id, "customer": "customer " & $(id mod 1000), "items": []}
  for item in 0 ..< 10:
    result["items"].add %*{"name": "item " & $item, "price": id mod 100 + item}

let rounds = if paramCount() > 0: parseInt(paramStr(1)) else: 64_000
var
  latest = initTable[string, JsonNode]()
  spent = initCountTable[string]()
for id in 0 ..< rounds:
  let parsed = parseJson($order(id))
  let customer = parsed["customer"].getStr
  latest[customer] = parsed
  for item in parsed["items"]:
    spent.inc(customer, item["price"].getInt)

var total, ids = 0
for customer, last in latest:
  total += spent[customer]
  ids += last["id"].getInt
echo "customers ", latest.len, " total ", total, " ids ", ids

proc allocatedBytes(): csize_t {.importc: "GC_get_total_bytes".}
stderr.writeLine "allocated_mb ", allocatedBytes() shr 20, " heap_mb ", getTotalMem() shr 20
