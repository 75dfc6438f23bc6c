dnl Only probes. libhomfly is the project that is built with `configure`.
AC_INIT([words], [1])
AC_PROG_CC
AC_CHECK_FUNCS(m4_normalize(m4_include([functions.txt])))
AC_CHECK_HEADERS([sys/stat.h sys/epoll.h])
AC_CHECK_SIZEOF([long])
AC_SEARCH_LIBS([cos], [m])
AC_OUTPUT
