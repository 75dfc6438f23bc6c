/* Non-local jumps for guests built by `cowrt cc`. They need nothing of the runtime.
 *
 * With the runtime, a jump works across suspensions and puts the root chain back as it was at the
 * setjmp. It must stay in its goroutine: a jump to another one's frame, or to a function that has
 * returned, is fatal. WASI has no signals, so the sig- forms have no mask to save. */
#ifndef COWRT_SETJMP_H
#define COWRT_SETJMP_H

#ifdef __cplusplus
extern "C" {
#endif

typedef struct __jmp_buf_tag {
  unsigned long long __opaque[sizeof(void *) == 8 ? 8 : 6];
} jmp_buf[1], sigjmp_buf[1];

/* LLVM turns these calls into wasm exceptions. It gives a whole file the features of any function
 * in it, so the attribute turns that feature on in just the files that call setjmp. */
__attribute__((__returns_twice__, __target__("exception-handling"))) int setjmp(jmp_buf);
__attribute__((__noreturn__)) void longjmp(jmp_buf, int);

/* LLVM knows the two by name, so the other spellings must come down to them. */
#define setjmp setjmp
#define _setjmp setjmp
#define _longjmp longjmp
#define sigsetjmp(env, save_mask) setjmp(((void)(save_mask), (env)))
#define siglongjmp longjmp

#ifdef __cplusplus
}
#endif

#endif
