/* Select, and alarms to select on. */
#ifndef COWRT_H
#error "include <cowrt.h>, which includes this"
#endif

typedef struct cowrt_case {
  cowrt_chan *chan;
  void *value; /* what to send, or the `out` of a receive */
  bool send;
} cowrt_case;

/* As a timeout in nanoseconds; so is any negative number. */
#define COWRT_FOREVER (-1)

/* Carries out one of the cases that are ready, each as likely as another, and returns its index.
 * Returns -1 if none becomes ready within the timeout, which is 0 for Go's `default`. Unless `ok`
 * is null, sets it to whether a value was received. May block. */
ptrdiff_t cowrt_select(const cowrt_case *cases, size_t count, int64_t timeout, bool *ok);

/* ---- Alarms: timers that repeat, can be reset, or send on a channel ---- */

/* Collected. A new one is not set. The first kind is a root while it is set, and when it rings it
 * calls callback(arg) in a new goroutine. The second dies like any object, even while it is set. It
 * sends the time at which it was due, an int64_t, on its channel, unless the last time is still there.
 * As in Go, that channel is ready as soon as the alarm is due, and its length and capacity are 0. */
typedef struct cowrt_alarm cowrt_alarm;
cowrt_alarm *cowrt_alarm_new(void (*callback)(void *), void *arg);
cowrt_alarm *cowrt_alarm_new_chan(void);
cowrt_chan *cowrt_alarm_chan(cowrt_alarm *alarm);

/* After this it does not ring, and its channel is empty. False if that changed nothing. */
bool cowrt_alarm_stop(cowrt_alarm *alarm);

/* Stops it, with that result, and sets it to ring `nanoseconds` from now. With a positive period it
 * rings again at each multiple of that, but for those that pass before a callback returns.
 * A callback that calls cowrt_exit never does, and so ends the repetition. */
bool cowrt_alarm_reset(cowrt_alarm *alarm, int64_t nanoseconds, int64_t period);
