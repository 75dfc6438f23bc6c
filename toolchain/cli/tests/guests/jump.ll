; jump.c as another compiler might write it, with no target features.
target triple = "wasm32-unknown-wasip1"

@landed = private constant [7 x i8] c"landed\00"

declare i32 @setjmp(ptr) returns_twice
declare void @leave(ptr, i32)
declare i32 @puts(ptr)

define i32 @__main_argc_argv(i32 %count, ptr %args) {
  %here = alloca [6 x i64]
  %value = call i32 @setjmp(ptr %here)
  %first = icmp eq i32 %value, 0
  br i1 %first, label %jump, label %land
jump:
  call void @leave(ptr %here, i32 5)
  ret i32 1
land:
  call i32 @puts(ptr @landed)
  ret i32 0
}
