# What CMake needs to know of the system. Before version 3.31 it has no such file of its own.
set(WASI 1)
set(CMAKE_EXECUTABLE_SUFFIX .wasm)
set_property(GLOBAL PROPERTY TARGET_SUPPORTS_SHARED_LIBS FALSE)
set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
# These are looked for below each root. The sysroot gives its two directories as roots.
list(APPEND CMAKE_SYSTEM_PREFIX_PATH /)
list(APPEND CMAKE_SYSTEM_INCLUDE_PATH /)
list(APPEND CMAKE_SYSTEM_LIBRARY_PATH /)
