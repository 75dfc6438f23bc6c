// Prints the classes of a .heapsnapshot as VS Code's reader has them: count, retained bytes and name.
// With a second argument it gives 0 for the bytes, since it recurses along a list to find those.
import { readFileSync } from "node:fs";
import process from "node:process";
import parser from "@vscode/v8-heap-parser";

const [path, onlyCounts] = process.argv.slice(2);
for (const group of parser.decode_bytes(readFileSync(path)).get_class_groups(0, 1000, Boolean(onlyCounts))) {
  console.log(group.children_len, Number(group.retained_size), group.name());
}
