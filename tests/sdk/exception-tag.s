# clang 22 only refers to the tag of C++ exceptions, and Debian's builtins do not define it.
.tagtype __cpp_exception i32
.globl __cpp_exception
__cpp_exception:
