#error "cowrt does not have Boehm's calls for GCJ: use a kind with GC_DS_PER_OBJECT, from <gc/gc_mark.h>"
