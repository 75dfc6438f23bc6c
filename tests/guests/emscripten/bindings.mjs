// Calls bindings.cpp.
const { default: create } = await import(process.argv[2]);
const guest = await create();

const counter = new guest.Counter(40);
console.log(counter.add(2), await counter.describeLater("the answer"));
console.log(await guest.doubled(Promise.resolve(4)), guest.mapped((number) => counter.add(number), 8));
console.log(await guest.recover());
try {
  guest.mapped(() => JSON.parse("{"), 0);
} catch (error) {
  console.log(error.name, counter.add(0));
}
for (const refuse of [guest.refuse, guest.refuseLater]) {
  try {
    await refuse();
  } catch (exception) {
    console.log(guest.getExceptionMessage(exception).join(": "), counter.add(0));
  }
}
counter.delete();
