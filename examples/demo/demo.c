/* Collection and preemption, in plain C.
 *
 * Two goroutines loop for ever and never yield: one counts, and one allocates and never frees.
 * `main` still wakes from each of its sleeps, and the heap stays small. */
#include <cowrt.h>
#include <stdio.h>

enum { MILLISECOND = 1000000, MEBIBYTE = 1 << 20, REPORTS = 5, LIST_LENGTH = 10000 };

typedef struct node {
  struct node *next;
  int value;
} node;

/* The list 1, 2, ..., LIST_LENGTH. */
static node *new_list(void) {
  node *head = NULL;
  for (int value = LIST_LENGTH; value > 0; value--) {
    node *n = cowrt_alloc(sizeof *n);
    *n = (node){head, value};
    head = n;
  }
  return head;
}

static long sum(const node *list) {
  long total = 0;
  for (; list; list = list->next) total += list->value;
  return total;
}

static volatile unsigned long long counted;

static void count_for_ever(void *unused) {
  (void)unused;
  for (;;) counted++;
}

static void litter_for_ever(void *unused) {
  (void)unused;
  for (;;) new_list();
}

int main(void) {
  node *kept = new_list(); /* only this local holds it */
  long before = sum(kept);
  cowrt_go(count_for_ever, NULL);
  cowrt_go(litter_for_ever, NULL);

  puts("Two goroutines never yield, yet main wakes every 100 ms:\n");
  puts("  woke late by       counted    allocated  collections     heap");
  for (int report = 0; report < REPORTS; report++) {
    int64_t due = cowrt_now() + 100 * MILLISECOND;
    cowrt_sleep(100 * MILLISECOND);
    int64_t late = cowrt_now() - due;
    cowrt_stats stats;
    cowrt_read_stats(&stats);
    printf("%11lld us %13llu %8llu MiB %12llu %4llu MiB\n", late / 1000, counted,
           stats.allocated_bytes / MEBIBYTE, stats.collections, stats.heap_bytes / MEBIBYTE);
    fflush(stdout);
  }
  long after = sum(kept);
  printf("\nThe list that main kept summed to %ld before, and sums to %ld now.\n", before, after);
  return after != before;
}
