/* A cache in front of another server. Each request is a goroutine, and blocks where it must wait. */
#include <stdlib.h>
#include <string.h>

#include "http.h"

enum { SLOTS = 256, MILLISECOND = 1000000 };

typedef struct page {
  text path, body;
} page;

/* A page that is replaced lives on for as long as a response is still sending it. */
static page *cache[SLOTS];

static page **slot(text path) {
  size_t hash = 0;
  for (size_t i = 0; i < path.length; i++) hash = hash * 31 + (unsigned char)path.bytes[i];
  return &cache[hash % SLOTS];
}

static page *store(text path, text body) {
  page *made = cowrt_alloc(sizeof *made);
  *made = (page){path, body};
  return *slot(path) = made;
}

static void respond(uint16_t status, text body) {
  reply reply = reply_begin(status);
  reply_send(&reply, body);
  reply_end(&reply);
}

static void say(uint16_t status, char *words) { respond(status, (text){words, strlen(words)}); }

static void count_down(void) {
  reply reply = reply_begin(200);
  for (char line[] = "3\n"; line[0] > '0' && reply_send(&reply, (text){line, 2}); line[0]--)
    cowrt_sleep(100 * MILLISECOND);
  reply_end(&reply);
}

static void get(text path) {
  page *found = *slot(path);
  if (!found || strcmp(found->path.bytes, path.bytes) != 0) {
    const char *origin = getenv("ORIGIN");
    text body;
    found = origin && fetch(origin, path.bytes, &body) ? store(path, body) : NULL;
  }
  if (found) respond(200, found->body);
  else say(404, "not found\n");
}

static void put(text path, http_own_request_t request) {
  text body;
  if (read_body(request, &body)) {
    store(path, body);
    say(201, "stored\n");
  } else {
    say(400, "the body is too long, or was cut short\n");
  }
}

service_callback_code_t exports_wasi_http_handler_handle(http_own_request_t request) {
  http_method_t method;
  http_method_request_get_method(http_borrow_request(request), &method);
  bool is_put = method.tag == HTTP_METHOD_PUT;
  http_method_free(&method);

  service_string_t target = {0};
  http_method_request_get_path_with_query(http_borrow_request(request), &target);
  text path = text_of(target.ptr, target.len);
  service_string_free(&target);

  if (is_put) {
    put(path, request);
  } else {
    http_request_drop_own(request);
    if (strcmp(path.bytes, "/countdown") == 0) count_down();
    else get(path);
  }
  return SERVICE_CALLBACK_CODE_EXIT;
}
