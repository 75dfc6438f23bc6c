// Cloudflare's runtime, where a timer or a message dies with the request that made it. So the loop there relies on none:
// each request that waits for a call gives it ticks.

import { web } from "./web.js";

/** @type {import("./platform.js").Platform} */
export const workerd = { ...web, deferrer: () => () => {}, hasRequests: true };

export const isWorkerd = () => globalThis.navigator?.userAgent === "Cloudflare-Workers" || "WebSocketPair" in globalThis;
