// A library for Emscripten: a read of standard input waits until the page has a line.
/* global addToLibrary, LibraryManager, Asyncify, Module, readAtOnce */

addToLibrary({
  $readAtOnce: LibraryManager.library.fd_read,
  $readAtOnce__deps: LibraryManager.library.fd_read__deps,

  fd_read__deps: ["$readAtOnce"],
  fd_read__async: true,
  /** @type {(fd: number, vectors: number, count: number, result: number) => number} */
  fd_read: (fd, vectors, count, result) => {
    if (fd !== 0) return readAtOnce(fd, vectors, count, result);
    return Asyncify.handleAsync(async () => {
      await Module.untilTyped();
      return readAtOnce(fd, vectors, count, result);
    });
  },
});
