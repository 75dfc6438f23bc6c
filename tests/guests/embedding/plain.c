/* Uses nothing of cowrt, so it has a scheduler only for the sake of its import. */
#define EXPORT(name) __attribute__((export_name(#name))) name

__attribute__((import_module("host"), import_name("fetch"))) int host_fetch(int key);

static int constructed;

__attribute__((constructor)) static void construct(void) { *(volatile int *)&constructed += 1; }

int EXPORT(constructions)(void) { return constructed; }
int EXPORT(add)(int a, int b) { return a + b; }
int EXPORT(fetch_plus_one)(int key) { return host_fetch(key) + 1; }

void EXPORT(spin)(void) {
  for (volatile int i = 0;; i++) {}
}
