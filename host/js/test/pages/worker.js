import { check } from "./checks.js";

postMessage(await check().catch((error) => error.stack));
