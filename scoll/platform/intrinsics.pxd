# The compiler's atomics, and the few instructions that differ between processors.

from libc.stdint cimport uint32_t, uint64_t

cdef extern from * nogil:
    """
    #ifdef __x86_64__
    #include <emmintrin.h>
    #define scoll_relax() _mm_pause()
    /* All loads come first: one that follows a store to the same place in another page would wait. */
    static inline void scoll_stream_line(char *target, const char *source) {
        __m128i *to = (__m128i *)target, *from = (__m128i *)source;
        __m128i a = _mm_loadu_si128(from), b = _mm_loadu_si128(from + 1);
        __m128i c = _mm_loadu_si128(from + 2), d = _mm_loadu_si128(from + 3);
        _mm_stream_si128(to, a), _mm_stream_si128(to + 1, b);
        _mm_stream_si128(to + 2, c), _mm_stream_si128(to + 3, d);
    }
    #define scoll_stream_fence() _mm_sfence()
    #define scoll_prefetch_write(p) __asm__ volatile("prefetchw (%0)" : : "r"(p))
    #define scoll_converts_halves() __builtin_cpu_supports("avx2")
    #define scoll_ymm(code, d, n, s, m) __asm__ volatile(code : "=m"(*(char (*)[n])(d)) : "m"(*(char (*)[m])(s)) : "xmm0")
    #define scoll_widen8(d, s) scoll_ymm("vcvtph2ps %1, %%ymm0; vmovups %%ymm0, %0", d, 32, s, 16)
    #define scoll_narrow8(d, s) scoll_ymm("vmovups %1, %%ymm0; vcvtps2ph $0, %%ymm0, %0", d, 16, s, 32)
    #define scoll_end_converting() __asm__ volatile("vzeroupper")
    #else
    #define scoll_relax() __asm__ volatile("yield")
    #define scoll_stream_line(d, s) __builtin_memcpy(d, s, 64)
    #define scoll_stream_fence() ((void)0)
    #define scoll_prefetch_write(p) __builtin_prefetch(p, 1)
    #define scoll_converts_halves() 0
    #define scoll_widen8(...) __builtin_trap()
    #define scoll_narrow8 scoll_widen8
    #define scoll_end_converting scoll_widen8
    #endif
    """
    void relax "scoll_relax"()
    void stream_line "scoll_stream_line"(char *target, char *source)  # 64 bytes, to an aligned target
    void stream_fence "scoll_stream_fence"()
    void prefetch_write "scoll_prefetch_write"(void *address)
    # Eight numbers from float16 to float32 and back, where the processor `converts_halves`.
    bint converts_halves "scoll_converts_halves"()
    void widen8 "scoll_widen8"(float *target, char *source)
    void narrow8 "scoll_narrow8"(char *target, float *source)
    void end_converting "scoll_end_converting"()  # or later SSE code runs slowly
    void prefetch "__builtin_prefetch"(void *address)
    bint likely(bint condition)
    bint unlikely(bint condition)
    int leading_zeros "__builtin_clzll"(uint64_t word)

    enum:
        RELAXED "__ATOMIC_RELAXED"
        ACQUIRE "__ATOMIC_ACQUIRE"
        RELEASE "__ATOMIC_RELEASE"
        ACQ_REL "__ATOMIC_ACQ_REL"
        SEQ_CST "__ATOMIC_SEQ_CST"

    # These take a pointer to an integer of any width.
    void thread_fence "__atomic_thread_fence"(int order)
    uint64_t load "__atomic_load_n"(void *word, int order)
    void store "__atomic_store_n"(void *word, uint64_t value, int order)
    uint64_t swap "__atomic_exchange_n"(void *word, uint64_t value, int order)
    uint64_t fetch_add "__atomic_fetch_add"(void *word, uint64_t value, int order)
    uint64_t fetch_and "__atomic_fetch_and"(void *word, uint64_t value, int order)
    uint64_t fetch_or "__atomic_fetch_or"(void *word, uint64_t value, int order)
    uint64_t fetch_xor "__atomic_fetch_xor"(void *word, uint64_t value, int order)
    bint compare_swap "__atomic_compare_exchange_n"(
        void *word, void *expected, uint64_t value, bint weak, int success, int failure
    )

cdef extern from "pythread.h" nogil:
    unsigned long thread_id "PyThread_get_thread_ident"()

cdef extern from "<sched.h>" nogil:
    int sched_yield()

cdef extern from * nogil:
    """
    #include <linux/futex.h>
    #include <sys/prctl.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    #define scoll_futex_wait(word, value, timeout) syscall(SYS_futex, word, FUTEX_WAIT, value, timeout)
    #define scoll_futex_wake(word, count) syscall(SYS_futex, word, FUTEX_WAKE, count)
    #define scoll_set_timer_slack(nanoseconds) prctl(PR_SET_TIMERSLACK, (unsigned long)(nanoseconds))
    """
    # Sleep while a word, which may be in shared memory, holds `value`; `timeout` is a timespec.
    long futex_wait "scoll_futex_wait"(uint32_t *word, uint32_t value, void *timeout)
    long futex_wake "scoll_futex_wake"(uint32_t *word, int count)
    int set_timer_slack "scoll_set_timer_slack"(long nanoseconds)
