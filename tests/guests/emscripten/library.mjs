// Calls library.c in the ways that Asyncify allows.
const { default: create } = await import(process.argv[2]);
const guest = await create();

console.log("a long call", guest._steps(30_000));
console.log(await guest.ccall("greet", "string", ["string", "number"], ["Ada", 1], { async: true }));
console.log(await guest.ccall("steps", "number", ["number"], [6], { async: true }));
const sum = guest.cwrap("sum_later", "number", ["array", "number", "number"], { async: true });
console.log("sum", await sum([1, 2, 3], 3, 1));
console.log("pointers", guest._through_pointers(6));

const added = guest.addFunction((number) => guest._steps(number) * 2, "ii");
console.log("added", guest._apply(added, 6));
const waiting = guest.addFunction((number) => guest.Asyncify.handleAsync(async () => number * 3), "ii");
console.log("added, and waits", await guest.ccall("apply", "number", ["number", "number"], [waiting, 5], { async: true }));

for (let round = 0; round < 3; round++) {
  try {
    guest._throws(0);
  } catch (error) {
    console.log(String(error));
  }
}
await guest.ccall("throws", null, ["number"], [1], { async: true }).catch((error) => console.log(String(error)));
console.log("still", guest._steps(6));
