/* Exports, imports and events: what a guest exchanges with the program that embeds it. */
#ifndef COWRT_H
#error "include <cowrt.h>, which includes this"
#endif

/* Links the runtime, and makes no code. Hosts need it to pass strings, wait and preempt. */
#define COWRT_USE_RUNTIME_(name) \
  __attribute__((used)) static const char *const cowrt_runtime_for_##name = &cowrt_image
extern const char cowrt_image;

/* Before a function's definition: the host can call it by this name. Each call is a goroutine, and
 * may block. The goroutines that it starts outlive it.
 *
 *     COWRT_EXPORT("count") int count(int limit) { ... } */
#define COWRT_EXPORT(name) \
  COWRT_USE_RUNTIME_AT_(__COUNTER__); __attribute__((export_name(name)))
#define COWRT_USE_RUNTIME_AT_(number) COWRT_USE_RUNTIME_(number)

/* Before a function's declaration: the host supplies it. If the host has to wait for the result,
 * only the calling goroutine does, and the call is a safepoint.
 *
 *     COWRT_IMPORT("host", "fetch") int fetch(const char *url); */
#define COWRT_IMPORT(module, name) \
  COWRT_USE_RUNTIME_AT_(__COUNTER__); __attribute__((import_module(module), import_name(name)))

/* The channel that the host posts to. It buffers 1,024 events, and the host is told when it is
 * full. A value is not a root: the host pins an object that it posts. */
typedef struct cowrt_event {
  uint32_t kind;
  uint64_t value;
} cowrt_event;
cowrt_chan *cowrt_events(void);

/* Whether the running goroutine is a call of an export that the host has asked to cancel. */
bool cowrt_cancelled(void);

/* In a component: blocks until the async import that gave this status has returned, and drops its
 * subtask. If the caller is cancelled meanwhile, so is the import.
 *
 *     cowrt_await(wasi_http_client_send(request, &result)); */
void cowrt_await(uint32_t status);

/* The same for a read or a write on `end`, of a stream or a future. It returns the final status,
 * whose count may be less than was asked for. `cancel` is the function that cancels that operation.
 * If it is null, a cancellation of the caller waits for the operation. */
uint32_t cowrt_await_copy(uint32_t status, uint32_t end, uint32_t (*cancel)(uint32_t end));
