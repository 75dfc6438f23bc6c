project('words', 'c', 'cpp', default_options: ['cpp_std=c++17'])

c = meson.get_compiler('c')
foreach function : import('fs').read('functions.txt').split()
  c.has_function(function)
endforeach
c.has_header('sys/stat.h')
c.has_header('sys/epoll.h')
c.sizeof('long')
if get_option('only_probe')
  subdir_done()
endif

gc = dependency('bdw-gc', version: '>=8')
list = library('list', 'list.c', dependencies: gc)
test('words', executable('words', 'words.cpp', link_with: list, dependencies: [gc, dependency('threads')]))
