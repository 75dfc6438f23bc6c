# Builds zlib from its own sources, and a program that uses it. Nothing here is special to wasm:
#
#     make CC="cowrt cc" ZLIB=path/to/zlib
HERE := $(dir $(lastword $(MAKEFILE_LIST)))
CFLAGS = -O2
# What zlib's `configure` would have found.
CPPFLAGS = -I$(ZLIB) -DHAVE_UNISTD_H

VPATH = $(ZLIB):$(HERE)
OBJECTS = $(patsubst $(ZLIB)/%.c,%.o,$(wildcard $(ZLIB)/*.c))

squeeze.wasm: squeeze.o libz.a
	$(CC) $(LDFLAGS) squeeze.o -L. -lz -o $@

libz.a: $(OBJECTS)
	$(AR) rc $@ $^
