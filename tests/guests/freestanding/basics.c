/* What `cowrt cc` supplies in place of libc. The test compares what this prints. */
#include <cowrt/freestanding.h>

static int constructed;

__attribute__((constructor)) static void construct(void) { constructed += !!malloc(1); }

static void show(int64_t number) { cowrt_print_number(number), cowrt_print(" "); }

int main(int argc, char **argv, char **envp) {
  show(constructed), show(argc + !!*argv + !!*envp), show(INT64_MIN);

  volatile size_t size = 100000;
  char *text = memset(calloc(size, 1), 'a', size - 1);
  text = realloc(text, 2 * size);
  memmove(text + 1, text, size);
  show(strlen(text)), show(memcmp(memcpy(malloc(size), text, size), text, size));
  free(text);
  show((uintptr_t)aligned_alloc(4096, 4096) % 4096);
  void *volatile too_large = malloc(SIZE_MAX - size);
  show(!too_large && *(volatile int *)&errno != 0);

  volatile __int128 wide = (__int128)1 << 100;
  volatile double seven = 7;
  show(wide * 3 / (wide >> 2)), show(__builtin_fmod(seven, 4));
  cowrt_print_bytes(2, "error", 5);
  return 3;
}
