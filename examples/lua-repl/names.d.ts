/** Emscripten's own `fd_read`, under the name that keyboard.js gives it. */
declare function readAtOnce(fd: number, vectors: number, count: number, result: number): number;
