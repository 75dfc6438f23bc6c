// The bytecode VM, in several sizes, with the collector and without.
import { join } from "node:path";

import { execute } from "./command.mjs";
import { COWRT, OUTPUT, SOURCES } from "./paths.mjs";
import { compileOnce } from "./programs.mjs";

/** The first is the size that is run. */
export const OPCODES = [256, 1024, 4096];

/** That pass of LLVM's has nothing to do here, and takes over 3 GB to find that in the largest. */
const REDUCIBLE = ["-mllvm", "-wasm-disable-fix-irreducible-control-flow-pass"];

/**
 * Compiles the VM. Both contenders link the same object.
 * @param {string} contender
 * @param {string} file
 * @param {number} [opcodes]
 * @returns {string[]} the command that links it
 */
export function vmLink(contender, file, opcodes = OPCODES[0]) {
  const cc = [COWRT, "cc", "-c", "-O2", ...REDUCIBLE];
  const [vm, nogc] = ["vm", "nogc"].map((name) => {
    const object = join(OUTPUT, `${name}.o`);
    execute([...cc, join(SOURCES, `pass/${name}.c`), "-o", object]);
    return object;
  });
  // LLVM takes a minute over the largest.
  const object = compileOnce([...cc, `-DOPCODES=${opcodes}`], join(SOURCES, "pass/vm.c"), vm);
  return [COWRT, "link", object, ...(contender === "nogc" ? [nogc, "--polls=all"] : []), "-o", file];
}
