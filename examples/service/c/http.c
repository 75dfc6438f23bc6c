#include "http.h"

#include <string.h>

#define TRAILERS(name) http_future_result_option_own_trailers_error_code_##name
#define OUTCOME(name) http_future_result_void_error_code_##name

enum { FIRST_CAPACITY = 4096, MOST_BODY_BYTES = 1 << 20 };

typedef http_tuple2_stream_u8_future_result_option_own_trailers_error_code_t incoming;

static text grown(text old, size_t capacity) {
  return (text){memcpy(cowrt_alloc_noscan(capacity + 1), old.bytes, old.length), old.length};
}

text text_of(const void *bytes, size_t length) { return grown((text){(char *)bytes, length}, length); }

/* A write to a future lasts until the host reads it, so each of these two may be a goroutine. */
static void send_no_trailers(void *argument) {
  static const http_result_option_own_trailers_error_code_t none;
  uint32_t writer = (uintptr_t)argument;
  cowrt_await_copy(TRAILERS(write)(writer, &none), writer, NULL);
  TRAILERS(drop_writable)(writer);
}

static void send_success(void *argument) {
  static const http_result_void_error_code_t success;
  uint32_t writer = (uintptr_t)argument;
  cowrt_await_copy(OUTCOME(write)(writer, &success), writer, NULL);
  OUTCOME(drop_writable)(writer);
}

static uint32_t success(void) {
  uint32_t writer, reader = OUTCOME(new)(&writer);
  cowrt_go(send_success, (void *)(uintptr_t)writer);
  return reader;
}

static bool read_all(incoming from, text *body) {
  size_t capacity = FIRST_CAPACITY;
  uint32_t status;
  *body = grown((text){"", 0}, capacity);
  do {
    if (body->length == capacity) *body = grown(*body, capacity *= 2);
    status = http_stream_u8_read(from.f0, (uint8_t *)body->bytes + body->length, capacity - body->length);
    status = cowrt_await_copy(status, from.f0, http_stream_u8_cancel_read);
    body->length += SERVICE_WAITABLE_COUNT(status);
  } while (SERVICE_WAITABLE_STATE(status) != SERVICE_WAITABLE_DROPPED && body->length <= MOST_BODY_BYTES);
  http_stream_u8_drop_readable(from.f0);

  /* The trailers say whether the body was whole. */
  bool is_whole = body->length <= MOST_BODY_BYTES;
  if (is_whole) {
    http_result_option_own_trailers_error_code_t trailers;
    cowrt_await_copy(TRAILERS(read)(from.f1, &trailers), from.f1, TRAILERS(cancel_read));
    is_whole = !trailers.is_err;
    if (trailers.is_err) http_error_code_free(&trailers.val.err);
    else if (trailers.val.ok.is_some) http_fields_drop_own(trailers.val.ok.val);
  }
  TRAILERS(drop_readable)(from.f1);
  return is_whole;
}

bool read_body(http_own_request_t request, text *body) {
  incoming from;
  http_static_request_consume_body(request, success(), &from);
  return read_all(from, body);
}

bool fetch(const char *origin, const char *path, text *body) {
  uint32_t writer, trailers = TRAILERS(new)(&writer);
  cowrt_go(send_no_trailers, (void *)(uintptr_t)writer);
  http_tuple2_own_request_future_result_void_error_code_t made;
  http_static_request_new(http_constructor_fields(), NULL, trailers, NULL, &made);
  OUTCOME(drop_readable)(made.f1);

  service_string_t authority, target;
  service_string_set(&authority, origin);
  service_string_set(&target, path);
  http_borrow_request_t request = http_borrow_request(made.f0);
  http_method_request_set_scheme(request, &(http_scheme_t){HTTP_SCHEME_HTTP});
  http_method_request_set_authority(request, &authority);
  http_method_request_set_path_with_query(request, &target);

  wasi_http_client_result_own_response_error_code_t result;
  cowrt_await(wasi_http_client_send(made.f0, &result));
  if (result.is_err) {
    http_error_code_free(&result.val.err);
    return false;
  }
  if (http_method_response_get_status_code(http_borrow_response(result.val.ok)) != 200) {
    http_response_drop_own(result.val.ok);
    return false;
  }
  incoming from;
  http_static_response_consume_body(result.val.ok, success(), &from);
  return read_all(from, body);
}

reply reply_begin(uint16_t status) {
  reply reply = {0};
  uint32_t body = http_stream_u8_new(&reply.body), trailers = TRAILERS(new)(&reply.trailers);
  http_tuple2_own_response_future_result_void_error_code_t made;
  http_static_response_new(http_constructor_fields(), &body, trailers, &made);
  OUTCOME(drop_readable)(made.f1);
  http_method_response_set_status_code(http_borrow_response(made.f0), status);
  exports_wasi_http_handler_handle_return(
      (exports_wasi_http_handler_result_own_response_error_code_t){.val.ok = made.f0});
  return reply;
}

bool reply_send(reply *reply, text piece) {
  for (size_t sent = 0; sent < piece.length && !reply->is_gone;) {
    uint32_t status = http_stream_u8_write(reply->body, (uint8_t *)piece.bytes + sent, piece.length - sent);
    status = cowrt_await_copy(status, reply->body, http_stream_u8_cancel_write);
    sent += SERVICE_WAITABLE_COUNT(status);
    reply->is_gone = SERVICE_WAITABLE_STATE(status) == SERVICE_WAITABLE_DROPPED;
  }
  return !reply->is_gone;
}

void reply_end(reply *reply) {
  http_stream_u8_drop_writable(reply->body);
  send_no_trailers((void *)(uintptr_t)reply->trailers);
}

/* The glue needs a callback, but a handler that blocks never asks for one. */
service_callback_code_t exports_wasi_http_handler_handle_callback(service_event_t *event) {
  (void)event;
  __builtin_trap();
}
