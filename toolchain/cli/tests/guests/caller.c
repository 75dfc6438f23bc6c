/* The world of caller.wit. Only a component can cancel a call of another. */
#include <cowrt.h>
#include <stdlib.h>

#define IMPORT(module, name) __attribute__((import_module(module), import_name(name)))
#define EXPORT(name) __attribute__((export_name(name)))

enum { RETURN_CANCELLED = 4 };

IMPORT("test:tasks/work", "[async-lower]hang") uint32_t hang(uint32_t);
IMPORT("test:tasks/work", "cleaned") uint32_t cleaned(void);
IMPORT("$root", "[subtask-cancel]") uint32_t subtask_cancel(uint32_t);
IMPORT("$root", "[subtask-drop]") void subtask_drop(uint32_t);
IMPORT("[export]$root", "[task-return]interrupt") void interrupt_return(uint32_t);

EXPORT("[async-lift]interrupt") uint32_t interrupt(uint32_t how) {
  uint32_t subtask = hang(how) >> 4;
  cowrt_sleep(2000000);
  if (subtask_cancel(subtask) != RETURN_CANCELLED) abort();
  subtask_drop(subtask);
  interrupt_return(cleaned());
  return 0;
}

EXPORT("[callback][async-lift]interrupt") uint32_t callback(uint32_t kind, uint32_t waitable, uint32_t code) { abort(); }
