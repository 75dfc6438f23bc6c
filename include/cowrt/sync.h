/* Locks and their kin. */
#ifndef COWRT_H
#error "include <cowrt.h>, which includes this"
#endif

/* All zero bytes make a new one. It may lie in any memory, collected too, but must not be moved or
 * freed while a goroutine waits on it. Waiters are served in order. A mutex may be taken ahead of its
 * first waiter up to 256 times, and nobody overtakes the waiters of the others. Any goroutine may
 * release; releasing what is not held is fatal. */

typedef struct cowrt_mutex { size_t private_[3]; } cowrt_mutex;
void cowrt_mutex_lock(cowrt_mutex *mutex); /* may block */
bool cowrt_mutex_try_lock(cowrt_mutex *mutex);
void cowrt_mutex_unlock(cowrt_mutex *mutex);

typedef struct cowrt_rwlock { size_t private_[3]; } cowrt_rwlock;
void cowrt_rwlock_read_lock(cowrt_rwlock *lock); /* may block */
bool cowrt_rwlock_try_read_lock(cowrt_rwlock *lock);
void cowrt_rwlock_read_unlock(cowrt_rwlock *lock);
void cowrt_rwlock_write_lock(cowrt_rwlock *lock); /* may block */
bool cowrt_rwlock_try_write_lock(cowrt_rwlock *lock);
void cowrt_rwlock_write_unlock(cowrt_rwlock *lock);

typedef struct cowrt_wait_group { size_t private_[3]; } cowrt_wait_group;
void cowrt_wait_group_add(cowrt_wait_group *group, ptrdiff_t delta); /* panics below zero */
void cowrt_wait_group_wait(cowrt_wait_group *group); /* may block, until the counter is zero */

/* Begin gives true to its first caller, which does the work and then calls end. To all others it
 * gives false, once that has happened. */
typedef struct cowrt_once { size_t private_[3]; } cowrt_once;
bool cowrt_once_begin(cowrt_once *once); /* may block */
void cowrt_once_end(cowrt_once *once);

/* Wait releases the mutex, blocks until a signal and nothing else, and takes the mutex again. */
typedef struct cowrt_cond { size_t private_[3]; } cowrt_cond;
void cowrt_cond_wait(cowrt_cond *cond, cowrt_mutex *mutex);
void cowrt_cond_signal(cowrt_cond *cond);
void cowrt_cond_broadcast(cowrt_cond *cond);

/* A new one has no permits. */
typedef struct cowrt_semaphore { size_t private_[3]; } cowrt_semaphore;
void cowrt_semaphore_acquire(cowrt_semaphore *semaphore, size_t permits); /* may block */
bool cowrt_semaphore_try_acquire(cowrt_semaphore *semaphore, size_t permits);
void cowrt_semaphore_release(cowrt_semaphore *semaphore, size_t permits);
