// WASI's error numbers, by the names that POSIX and Node give them.

/** In the order of their numbers, from 1. */
const NAMES = `E2BIG EACCES EADDRINUSE EADDRNOTAVAIL EAFNOSUPPORT EAGAIN EALREADY EBADF EBADMSG EBUSY ECANCELED ECHILD
  ECONNABORTED ECONNREFUSED ECONNRESET EDEADLK EDESTADDRREQ EDOM EDQUOT EEXIST EFAULT EFBIG EHOSTUNREACH EIDRM EILSEQ
  EINPROGRESS EINTR EINVAL EIO EISCONN EISDIR ELOOP EMFILE EMLINK EMSGSIZE EMULTIHOP ENAMETOOLONG ENETDOWN ENETRESET
  ENETUNREACH ENFILE ENOBUFS ENODEV ENOENT ENOEXEC ENOLCK ENOLINK ENOMEM ENOMSG ENOPROTOOPT ENOSPC ENOSYS ENOTCONN
  ENOTDIR ENOTEMPTY ENOTRECOVERABLE ENOTSOCK ENOTSUP ENOTTY ENXIO EOVERFLOW EOWNERDEAD EPERM EPIPE EPROTO
  EPROTONOSUPPORT EPROTOTYPE ERANGE EROFS ESPIPE ESRCH ESTALE ETIMEDOUT ETXTBSY EXDEV`.split(/\s+/);

/** @param {string} name */
export const errno = (name) => NAMES.indexOf(NAMES.includes(name) ? name : "EIO") + 1;

/** A failure that the guest is told of. It is no `Error`, whose stack would cost more than the call. */
export class Refusal {
  /** @param {string} code */
  constructor(code) {
    this.code = code;
  }
}

/**
 * @param {string} code
 * @returns {never}
 */
export function refuse(code) {
  throw new Refusal(code);
}
