// Uses the component as any other module. jco has written its JavaScript and its types.
import { stations } from "./network/network.js";

const { Station, liveBytes } = stations;

/** jco gives each resource this method, and leaves it out of the types. */
const drop = (station: stations.Station): void => (station as stations.Station & Disposable)[Symbol.dispose]();

const ring = Array.from({ length: 10_000 }, (_, number) => new Station(`S${number}`));
ring.forEach((station, number) => station.connect(ring[(number + 1) % ring.length]));

const [first, ...rest] = ring;
rest.forEach(drop);
const held: number = liveBytes();
const route: string[] | undefined = first.routeTo("S9997");
console.log(`one handle keeps the whole ring: ${route?.join(" -> ")}`);

drop(first);
console.log(`without it, ${Math.round(100 * (1 - liveBytes() / held))}% of the heap is freed`);
