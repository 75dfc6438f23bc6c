/* Boehm's collector can record why it has kept an object, and cowrt has none of the calls for that.
 * `cowrt why` answers the same question from a heap snapshot. */
#include "gc.h"
