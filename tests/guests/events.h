/* A trace of events, each one character, to be compared with the exact one. */
#ifndef EVENTS_H
#define EVENTS_H

#include "cases.h"

static char events[256];
static size_t event_count;

COWRT_NOSPLIT UNUSED static void note(int event) { events[event_count++] = (char)event; }

/* As a body or a callback, whose argument is the event. */
UNUSED static void noted(void *event) { note((int)(intptr_t)event); }

#define WORD(number) ((void *)(intptr_t)(number))

/* Also starts a new trace. */
#define CHECK_EVENTS(expected)                                                   \
  do {                                                                           \
    events[event_count] = 0, event_count = 0;                                    \
    if (strcmp(events, expected) != 0) fprintf(stderr, "events: %s\n", events); \
    CHECK(strcmp(events, expected) == 0);                                        \
  } while (0)

#endif
