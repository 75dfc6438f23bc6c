/* Makes a seeded run of file operations, and prints each with its outcome. Every host must print the same. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define SHOW(call) show(#call, (errno = 0, (long long)(call)))

static const char *const PATHS[] = {"a", "b", "c", "d", "é", "a/x", "b/x", "d/x", "d/y", "d/x/z", "d/../a", "./b", "../out"};
static const int MODES[] = {O_RDONLY, O_WRONLY, O_RDWR, O_RDWR | O_CREAT, O_WRONLY | O_CREAT | O_TRUNC, O_RDWR | O_CREAT | O_APPEND,
                            O_WRONLY | O_CREAT | O_EXCL, O_RDONLY | O_NOFOLLOW};
/* The one directory that the host has opened. */
static const int root = 3;
static int fds[4] = {-1, -1, -1, -1};
static unsigned seed;

static unsigned below(unsigned limit) { return ((seed = seed * 1103515245 + 12345) >> 16) % limit; }

static long long show(const char *call, long long result) {
  printf("%s = %lld %s\n", call, result, result < 0 ? strerror(errno) : "");
  return result;
}

static void describe(const struct stat *status) {
  if (S_ISDIR(status->st_mode)) puts("a directory");
  else printf("%s of %lld bytes, %d links\n", S_ISLNK(status->st_mode) ? "a link" : "a file", status->st_size, (int)status->st_nlink);
}

static void list(const char *path) {
  char whole[64];
  struct dirent **entries;
  snprintf(whole, sizeof whole, "/%s", path);
  int count = SHOW(scandir(whole, &entries, NULL, alphasort));
  for (int i = 0; i < count; i++) printf("%s %d\n", entries[i]->d_name, entries[i]->d_type);
}

static void on_a_path(int *fd) {
  const char *path = PATHS[below(COUNT(PATHS))], *other = PATHS[below(COUNT(PATHS))];
  int mode = MODES[below(COUNT(MODES))];
  struct stat status;
  char text[32] = {0};
  printf("%s %s %x: ", path, other, mode);
  switch (below(14)) {
    case 0: SHOW(mkdirat(root, path, 0777)); break;
    case 1: SHOW(unlinkat(root, path, AT_REMOVEDIR)); break;
    case 2: case 3: SHOW(unlinkat(root, path, 0)); break;
    case 4: SHOW(renameat(root, path, root, other)); break;
    case 5: SHOW(linkat(root, path, root, other, 0)); break;
    case 6: SHOW(symlinkat(other, root, path)); break;
    case 7: SHOW(readlinkat(root, path, text, sizeof text - 1)), puts(text); break;
    case 8: if (SHOW(fstatat(root, path, &status, below(2) ? AT_SYMLINK_NOFOLLOW : 0)) == 0) describe(&status); break;
    case 9: SHOW(faccessat(root, path, R_OK | W_OK, 0)); break;
    case 10: list(below(2) ? path : "."); break;
    default:
      close(*fd);
      SHOW((*fd = openat(root, path, mode, 0666)) < 0 ? -1 : 0);
      if (*fd >= 0 && fstat(*fd, &status) == 0 && S_ISDIR(status.st_mode)) *fd = close(*fd) - 1;
  }
}

static void on_a_descriptor(int fd) {
  int offset = below(40), length = 1 + below(20);
  struct stat status;
  struct timespec times[2] = {{offset, 0}, {length, 0}};
  unsigned char bytes[20] = {0};
  printf("%d %d: ", offset, length);
  switch (below(10)) {
    case 0: case 1: SHOW(write(fd, &"the quick brown fox jumps over"[offset % 10], length)); break;
    case 2: SHOW(pwrite(fd, "PACK MY BOX WITH FIVE", length, offset)); break;
    case 3: SHOW(read(fd, bytes, length)); break;
    case 4: SHOW(pread(fd, bytes, length, offset)); break;
    case 5: SHOW(lseek(fd, offset - 20, length % 3)); break;
    case 6: SHOW(ftruncate(fd, offset)); break;
    case 7: SHOW(fcntl(fd, F_GETFL)), SHOW(isatty(fd)); break;
    case 8: if (SHOW(futimens(fd, times)) == 0 && fstat(fd, &status) == 0) SHOW(status.st_mtim.tv_sec); break;
    default: if (SHOW(fstat(fd, &status)) == 0) describe(&status);
  }
  for (int i = 0; i < length; i++) printf("%02x", bytes[i]);
  puts("");
}

/* Writes so many megabytes, in small pieces. */
static int fill(int megabytes) {
  static char piece[4096];
  int fd = openat(root, "large", O_WRONLY | O_CREAT, 0666);
  for (int i = 0; i < megabytes * 256; i++)
    if (write(fd, piece, sizeof piece) != sizeof piece) return 1;
  return 0;
}

int main(int argc, char **argv) {
  if (argc < 2) return isatty(1);
  if (argc > 2) return fill(atoi(argv[2]));
  seed = atoi(argv[1]);
  for (int step = 0; step < 1500; step++) {
    int *fd = &fds[below(COUNT(fds))];
    if (*fd >= 0 && below(2)) on_a_descriptor(*fd);
    else on_a_path(fd);
  }
}
