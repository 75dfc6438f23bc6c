/* Programs name this header in both ways. */
#include "gc/gc_cpp.h"
