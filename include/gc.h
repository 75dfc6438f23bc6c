/* Programs name the header of Boehm's interface in both ways. */
#include "gc/gc.h"
