/* wasi:http in blocking style, over the glue that wit-bindgen writes. */
#include <cowrt.h>

#include "service.h"

/* Collected, and followed by a zero. */
typedef struct text {
  char *bytes;
  size_t length;
} text;

text text_of(const void *bytes, size_t length);

/* These take their request, and return false if the body is too long or was cut short. */
bool read_body(http_own_request_t request, text *body);
bool fetch(const char *origin, const char *path, text *body);

/* A response is begun, is sent in any number of pieces, and is ended. */
typedef struct reply {
  uint32_t body, trailers;
  bool is_gone;
} reply;

reply reply_begin(uint16_t status);
bool reply_send(reply *reply, text piece); /* false if the client has gone */
void reply_end(reply *reply);
