/* The machine, for programs that include Boehm's description of it. His own does not know WASI. */
#ifndef GCCONFIG_H
#define GCCONFIG_H

#include "../gc.h"

#define MACH_TYPE "WEBASSEMBLY"
#define OS_TYPE "WASI"
#define CPP_WORDSZ (8 * __SIZEOF_POINTER__)
#define ALIGNMENT __SIZEOF_POINTER__
#define STACK_GROWS_DOWN
#define COVERT_DATAFLOW(word) ((GC_word)(word))

#ifdef GC_THREADS
#define THREADS
#endif

#endif
