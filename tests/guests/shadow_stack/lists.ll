; Functions whose root frames LLVM itself lays out and links. They are not inlined, which would give
; their callers in C a frame too.
target triple = "wasm32-unknown-wasi"

%Node = type { ptr, i32 }

@metadata = constant i32 0

declare void @llvm.gcroot(ptr, ptr)
declare ptr @cowrt_alloc(i32)
declare void @disturb()

; The list count - 1, ..., 1, 0.
define ptr @new_list(i32 %count) noinline gc "shadow-stack" {
entry:
  %head = alloca ptr
  call void @llvm.gcroot(ptr %head, ptr null)
  store ptr null, ptr %head
  br label %loop

loop:
  %value = phi i32 [ 0, %entry ], [ %next_value, %loop ]
  %node = call ptr @cowrt_alloc(i32 8)
  %tail = load ptr, ptr %head
  store ptr %tail, ptr %node
  %field = getelementptr %Node, ptr %node, i32 0, i32 1
  store i32 %value, ptr %field
  store ptr %node, ptr %head
  %next_value = add i32 %value, 1
  %more = icmp ult i32 %next_value, %count
  br i1 %more, label %loop, label %done

done:
  ret ptr %node
}

; Sums a list, with a collection at each node. Its frame map has metadata, and its roots are one
; outside the heap, one that stays null, and an interior pointer, which alone holds the node.
define i32 @sum_list(ptr %list) noinline gc "shadow-stack" {
entry:
  %outside = alloca ptr
  %unused = alloca ptr
  %interior = alloca ptr
  call void @llvm.gcroot(ptr %outside, ptr @metadata)
  call void @llvm.gcroot(ptr %unused, ptr null)
  call void @llvm.gcroot(ptr %interior, ptr null)
  store ptr @metadata, ptr %outside
  store ptr null, ptr %unused
  br label %loop

loop:
  %node = phi ptr [ %list, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %next_sum, %loop ]
  %field = getelementptr %Node, ptr %node, i32 0, i32 1
  store ptr %field, ptr %interior
  call void @disturb()
  %value = load i32, ptr %field
  %next_sum = add i32 %sum, %value
  %next = load ptr, ptr %node
  %more = icmp ne ptr %next, null
  br i1 %more, label %loop, label %done

done:
  ret i32 %next_sum
}

; Holds a list of ten while it calls `body`, then sums it.
define i32 @sum_after(ptr %body) noinline gc "shadow-stack" {
  %root = alloca ptr
  call void @llvm.gcroot(ptr %root, ptr null)
  %list = call ptr @new_list(i32 10)
  store ptr %list, ptr %root
  call void %body()
  %sum = call i32 @sum_list(ptr %list)
  ret i32 %sum
}
