; The adapter's functions that return a struct.
;
; LLGo returns a struct as one LLVM value, and C returns it through a pointer. Both become the same
; wasm, but link-time optimisation compares the LLVM types first and drops the result of a call
; whose types differ. C cannot spell LLGo's, so these three do, and leave the checks to `adapter.c`.
target triple = "wasm32-unknown-wasi"

%Slice = type { ptr, i32, i32 }
%Time = type { i64, i64, ptr }

declare i64 @cowrt_now()
declare ptr @llgo_make_slice(i32, i32, i32)
declare ptr @llgo_reslice(ptr, i32, i32, i64, i64, i1 zeroext, i1 zeroext, i1 zeroext)

define %Time @time.Now() {
  %now = call i64 @cowrt_now()
  %time = insertvalue %Time zeroinitializer, i64 %now, 1
  ret %Time %time
}

define %Slice @"github.com/goplus/llgo/runtime/internal/runtime.MakeSlice"(
    i32 %length, i32 %capacity, i32 %element_size) {
  %data = call ptr @llgo_make_slice(i32 %length, i32 %capacity, i32 %element_size)
  %slice = call %Slice @slice(ptr %data, i32 %length, i32 %capacity)
  ret %Slice %slice
}

define %Slice @"github.com/goplus/llgo/runtime/internal/runtime.NewSlice2"(
    ptr %base, i32 %element_size, i32 %bound, i64 %i, i64 %j,
    i1 %i_is_signed, i1 %j_is_signed, i1 %bound_is_length) {
  %data = call ptr @llgo_reslice(ptr %base, i32 %element_size, i32 %bound, i64 %i, i64 %j,
                                 i1 %i_is_signed, i1 %j_is_signed, i1 %bound_is_length)
  %low = trunc i64 %i to i32
  %high = trunc i64 %j to i32
  %length = sub i32 %high, %low
  %capacity = sub i32 %bound, %low
  %slice = call %Slice @slice(ptr %data, i32 %length, i32 %capacity)
  ret %Slice %slice
}

define internal %Slice @slice(ptr %data, i32 %length, i32 %capacity) {
  %with_data = insertvalue %Slice poison, ptr %data, 0
  %with_length = insertvalue %Slice %with_data, i32 %length, 1
  %slice = insertvalue %Slice %with_length, i32 %capacity, 2
  ret %Slice %slice
}
