/* Small programs to record. The first argument names one. */
#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "../check.h"

#ifndef GREETING
#define GREETING "hello"
#endif

/* Reads all that a program can, into collected memory, and changes its directory. */
static void inputs(void) {
  unsigned char *bytes = cowrt_alloc_noscan(200 * KIB);
  getentropy(bytes, 4);
  printf("%s %s %lld %u\n", GREETING, getenv("NAME"), (long long)time(NULL), *(unsigned *)bytes);
  int file = open("/data/input", O_RDONLY);
  struct stat about;
  CHECK_EQ(fstat(file, &about), 0);
  struct pollfd *wanted = cowrt_alloc_noscan(2 * sizeof *wanted);
  wanted[0] = (struct pollfd){1, POLLOUT, 0}, wanted[1] = (struct pollfd){file, POLLIN, 0};
  CHECK(poll(wanted, 2, 1000) > 0);
  ssize_t length = read(file, bytes, 200 * KIB);
  printf("%lld %zd %.9s %d\n", about.st_size, length, bytes + length - 9, wanted[1].revents);
  DIR *directory = opendir("/data");
  for (struct dirent *each; (each = readdir(directory));) puts(each->d_name);
  printf("%d\n", open("/data/missing", O_RDONLY));
  fputs("to standard error\n", stderr);
  /* From here on, descriptor 1 is a file. */
  CHECK(freopen("/data/output", "w", stdout));
  puts("to a file");
  exit(7);
}

static void sleeps(void) {
  puts("asleep"), fflush(stdout);
  cowrt_sleep(3600000ll * MILLISECOND);
  puts("awake");
}

static void traps(void) {
  puts("before the trap"), fflush(stdout);
  __builtin_trap();
}

static void spins(void) {
  puts("spinning"), fflush(stdout);
  for (volatile int never = 0; !never;) {}
}

static void addresses(void) {
  puts("first"), fflush(stdout);
  for (int i = 0; i < 99; i++) opaque(cowrt_alloc(16));
  printf("%p\n", cowrt_alloc(16));
}

static void read_the_clock(UNUSED cowrt_tracer *tracer, UNUSED void *data) { time(NULL); }

static void plants(void) {
  cowrt_add_root_callback(read_the_clock, NULL);
  opaque(cowrt_alloc(16));
  cowrt_collect();
  puts("collected");
}

static void **kept;

static bool drop_kept(void) {
  static int calls;
  printf("handler %d\n", ++calls);
  if (calls == 1) kept = NULL;
  return calls == 1;
}

/* Fills memory, first with objects and then from malloc. */
static void exhausts(void) {
  cowrt_on_out_of_memory(drop_kept);
  int count = 0;
  for (void **each; (each = cowrt_try_alloc(100 * KIB)); count++) *each = kept, kept = each;
  printf("%d objects\n", count);
  for (count = 0; opaque(malloc(20 * KIB));) count++;
  printf("%d blocks\n", count), fflush(stdout);
  cowrt_alloc(MIB);
}

static void observe(UNUSED void *object, size_t size, uint64_t weight) {
  printf("%zu for %llu\n", size, weight);
}

static void observes(void) {
  cowrt_observe_allocations(40 * KIB, observe);
  for (int i = 0; i < 2000; i++) opaque(cowrt_alloc(8 + i % 300));
}

static volatile unsigned turns, order;

NOINLINE static int descend(int depth, char *above) {
  char here[40] = {depth};
  order = order * 31 + cowrt_current() + (opaque(above) != NULL);
  if (depth % 50 == 0) opaque(cowrt_alloc(100));
  return depth == 0 ? 0 : descend(depth - 1, here) + *(char *)opaque(here);
}

static void compete(void *mark) {
  for (int i = 0; i < 12; i++) {
    for (int j = 0; j < 40 * i; j++) order = order * 33 + (uintptr_t)mark;
    descend(i == 5 ? 6000 : 60, NULL);
    if (i % 4 == 0) cowrt_yield();
  }
  printf("%llu %u\n", cowrt_current(), order);
  turns++;
}

/* With a timer pending, any poll that a collection spent or saved would move a reading of the clock. */
static void competes(void) {
  cowrt_timer_start(3600000ll * MILLISECOND, compete, NULL);
  for (uintptr_t i = 1; i <= 3; i++) cowrt_go(compete, (void *)i);
  while (turns < 3) order++;
  printf("%u\n", order);
}

int main(UNUSED int count, char **arguments) {
#define CASE(name) if (strcmp(arguments[1], #name) == 0) name()
  CASE(inputs); CASE(sleeps); CASE(traps); CASE(spins); CASE(addresses);
  CASE(plants); CASE(exhausts); CASE(observes); CASE(competes);
}
