// The request workload on the JavaScript engine's own collector.
const [CACHE, REQUESTS] = [1_000_000, 36_000];

let seed = 12345;
function rnd() {
  seed ^= seed << 13;
  seed ^= seed >>> 17;
  seed ^= seed << 5;
  return seed >>> 2;
}

class Value {
  constructor() {
    this.number = 0;
    this.text = null;
    this.items = null;
  }
}

class Entry {
  constructor(n) {
    this.key = "key:" + n;
    this.body = [0.5, 0, 0, 0, 0, 0, 0, n];
    this.hits = n & 255;
  }
}

function generate(depth) {
  let text = "[";
  for (let i = 0; i < 5; i++) {
    if (depth) text += generate(depth - 1);
    else if (i % 2) text += rnd() % 100000;
    else {
      text += '"';
      for (let n = 3 + (rnd() % 16); n--; ) text += String.fromCharCode(97 + n);
      text += '"';
    }
    text += ",";
  }
  return text + "]";
}

// The copy is flat, as the result of concatenation is not.
const source = Buffer.from(generate(2)).toString("latin1");
const [OPEN, CLOSE, QUOTE, COMMA, ZERO] = [91, 93, 34, 44, 48];
let at = 0;

function parse() {
  const value = new Value();
  const first = source.charCodeAt(at);
  if (first === OPEN) {
    value.items = [];
    for (at++; source.charCodeAt(at) !== CLOSE; at++) value.items.push(parse());
    at++;
  } else if (first === QUOTE) {
    const from = ++at;
    while (source.charCodeAt(at) !== QUOTE) at++;
    value.text = source.slice(from, at++);
  } else {
    while (source.charCodeAt(at) !== COMMA) value.number = value.number * 10 + source.charCodeAt(at++) - ZERO;
  }
  return value;
}

function consume(value) {
  let total = value.number + (value.text === null ? 0 : value.text.length);
  if (value.items !== null) for (let i = 0; i < value.items.length; i++) total += consume(value.items[i]);
  return total;
}

const cache = Array.from({ length: CACHE }, (_, n) => new Entry(n));
const start = performance.now();
let [check, last, stall] = [0, start, 0];
for (let i = 0; i < REQUESTS; i++) {
  at = 0;
  const slot = rnd() % CACHE;
  check = (Math.imul(check, 31) + consume(parse()) + cache[slot].hits) | 0;
  cache[slot] = new Entry(i);
  if (i % 8 === 0) {
    const now = performance.now();
    stall = Math.max(stall, now - last);
    last = now;
  }
}
const us = (milliseconds) => (milliseconds * 1000).toFixed(0);
console.log(`request check ${check >>> 0} us ${us(performance.now() - start)} stall_us ${us(stall)}`);
