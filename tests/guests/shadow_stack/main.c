/* Drives lists.ll, in several goroutines at once unless there is no pass. */
#include "../check.h"

COWRT_PROMISE_ROOTS;

void *new_list(int count);
int sum_list(void *list);
int sum_after(void (*body)(void));

void disturb(void) {
#ifndef COWRT_NO_PASS
  cowrt_yield();
#endif
  trample(8);
}

/* Returns as a non-local exit does: with its frame still on the chain. */
NOINLINE static void leave_without_unlinking(void) {
  static const cowrt_root_map map = {1, 0};
  struct {
    cowrt_root_frame frame;
    void *root;
  } abandoned = {{llvm_gc_root_chain, &map}, NULL};
  llvm_gc_root_chain = opaque(&abandoned.frame);
  abandoned.root = new_list(5);
  disturb();
  CHECK_EQ(sum_list(abandoned.root), 10);
}

NOINLINE static void overwrite_the_stack(void) {
  char junk[256];
  filled(junk, 0xEE, sizeof junk);
  disturb();
}

static void recover_from_an_exit(void) {
  cowrt_root_frame *saved = cowrt_roots_save();
  CHECK(saved && saved == llvm_gc_root_chain);
  leave_without_unlinking();
  cowrt_roots_restore(saved);
  CHECK(llvm_gc_root_chain == saved);
  overwrite_the_stack();
}

static volatile int unfinished = 1;

static void work(UNUSED void *unused) {
  CHECK(!llvm_gc_root_chain);
  CHECK_EQ(sum_list(new_list(20)), 190);
  CHECK_EQ(sum_after(disturb), 45);
  CHECK_EQ(sum_after(recover_from_an_exit), 45);
  CHECK(!llvm_gc_root_chain);
  unfinished--;
}

int main(void) {
#ifndef COWRT_NO_PASS
  unfinished += 3;
  for (int i = 0; i < 3; i++) cowrt_go(work, NULL);
#endif
  work(NULL);
  while (unfinished) disturb();
  CHECK_EQ(live_bytes_now(), 0);
  puts("ok");
}
