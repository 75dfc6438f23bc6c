; What a compiler with precise roots would emit for this, with the rounds as the argument:
;
;   table = new Entry?[1024]
;   for i in 0 ..< rounds:
;     entry = Entry(value: box(i), older: table[i % 1024], scrambled: i * 4099)
;     if entry.older: entry.older.older = null       ; a bucket keeps its last two
;     table[i % 1024] = entry
;   print the sum of the values that are left
target triple = "wasm32-unknown-wasi"

; The ABI's version, and the promises. With those the object gets no inserted polls, so it has its own.
module asm ".section .custom_section.cowrt.object,\22\22,@"
module asm ".ascii \22abi=1 roots barriers \22"
module asm ".text"

; `scrambled` often looks like an address. The layout says that it is none.
%Entry = type { ptr, i32, ptr }
@entry_pointers = private constant i8 5
@entry_layout = internal global i32 0
@format = private constant [8 x i8] c"sum %u\0A\00"

declare void @llvm.gcroot(ptr, ptr)
declare i32 @cowrt_layout_new(i32, ptr)
declare ptr @cowrt_alloc(i32)
declare ptr @cowrt_alloc_noscan(i32)
declare ptr @cowrt_alloc_struct(i32)
declare void @cowrt_write(ptr, ptr)
declare void @cowrt_poll()
declare i32 @atoi(ptr)
declare i32 @printf(ptr, ...)

; The caller keeps `table` alive, so only `value` needs a root here.
define internal void @insert(ptr %table, i32 %i) gc "shadow-stack" {
start:
  %value_root = alloca ptr
  call void @llvm.gcroot(ptr %value_root, ptr null)
  %value = call ptr @cowrt_alloc_noscan(i32 4)
  store ptr %value, ptr %value_root
  store i32 %i, ptr %value

  %layout = load i32, ptr @entry_layout
  %entry = call ptr @cowrt_alloc_struct(i32 %layout)
  %index = and i32 %i, 1023
  %bucket = getelementptr ptr, ptr %table, i32 %index
  %older = load ptr, ptr %bucket
  %scrambled = mul i32 %i, 4099
  %scrambled_field = getelementptr %Entry, ptr %entry, i32 0, i32 1
  %older_field = getelementptr %Entry, ptr %entry, i32 0, i32 2
  ; No safepoint has passed since `entry` was allocated, so these need no barrier.
  store ptr %value, ptr %entry
  store i32 %scrambled, ptr %scrambled_field
  store ptr %older, ptr %older_field
  %is_first = icmp eq ptr %older, null
  br i1 %is_first, label %link, label %cut

cut:
  ; Nor does a null.
  %oldest_field = getelementptr %Entry, ptr %older, i32 0, i32 2
  store ptr null, ptr %oldest_field
  br label %link

link:
  ; The table is old and the entry is young. Without this barrier a minor collection would free it.
  call void @cowrt_write(ptr %bucket, ptr %entry)
  ret void
}

; No safepoint, so no roots.
define internal i32 @sum_bucket(ptr %entry) {
start:
  %is_end = icmp eq ptr %entry, null
  br i1 %is_end, label %end, label %add

add:
  %box = load ptr, ptr %entry
  %value = load i32, ptr %box
  %older_field = getelementptr %Entry, ptr %entry, i32 0, i32 2
  %older = load ptr, ptr %older_field
  %rest = call i32 @sum_bucket(ptr %older)
  %sum = add i32 %value, %rest
  ret i32 %sum

end:
  ret i32 0
}

define internal i32 @run(i32 %rounds) gc "shadow-stack" {
start:
  %table_root = alloca ptr
  call void @llvm.gcroot(ptr %table_root, ptr null)
  %layout = call i32 @cowrt_layout_new(i32 12, ptr @entry_pointers)
  store i32 %layout, ptr @entry_layout
  %table = call ptr @cowrt_alloc(i32 4096)
  store ptr %table, ptr %table_root
  br label %fill

fill:
  %i = phi i32 [ 0, %start ], [ %next_i, %fill ]
  call void @cowrt_poll()
  call void @insert(ptr %table, i32 %i)
  %next_i = add i32 %i, 1
  %more_rounds = icmp slt i32 %next_i, %rounds
  br i1 %more_rounds, label %fill, label %add

add:
  %index = phi i32 [ 0, %fill ], [ %next_index, %add ]
  %sum = phi i32 [ 0, %fill ], [ %next_sum, %add ]
  call void @cowrt_poll()
  %bucket = getelementptr ptr, ptr %table, i32 %index
  %entry = load ptr, ptr %bucket
  %part = call i32 @sum_bucket(ptr %entry)
  %next_sum = add i32 %sum, %part
  %next_index = add i32 %index, 1
  %more_buckets = icmp ult i32 %next_index, 1024
  br i1 %more_buckets, label %add, label %end

end:
  ret i32 %next_sum
}

; What clang calls a `main` that takes arguments.
define i32 @__main_argc_argv(i32 %argc, ptr %argv) {
start:
  %has_argument = icmp sgt i32 %argc, 1
  br i1 %has_argument, label %parse, label %work

parse:
  %place = getelementptr ptr, ptr %argv, i32 1
  %text = load ptr, ptr %place
  %given = call i32 @atoi(ptr %text)
  br label %work

work:
  %rounds = phi i32 [ 2000000, %start ], [ %given, %parse ]
  %sum = call i32 @run(i32 %rounds)
  call i32 (ptr, ...) @printf(ptr @format, i32 %sum)
  ret i32 0
}
