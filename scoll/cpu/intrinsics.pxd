# The compiler's atomics, and the few instructions that differ between processors.

from libc.stdint cimport uint32_t, uint64_t

cdef extern from * nogil:
    """
    #ifdef __x86_64__
    #include <emmintrin.h>
    #define scoll_relax() _mm_pause()
    #define scoll_stream16(d, s) _mm_stream_si128((__m128i *)(d), _mm_loadu_si128((__m128i *)(s)))
    #define scoll_stream_fence() _mm_sfence()
    #define scoll_prefetch_write(p) __asm__ volatile("prefetchw (%0)" : : "r"(p))
    #else
    #define scoll_relax() __asm__ volatile("yield")
    #define scoll_stream16(d, s) __builtin_memcpy(d, s, 16)
    #define scoll_stream_fence() ((void)0)
    #define scoll_prefetch_write(p) __builtin_prefetch(p, 1)
    #endif
    """
    void relax "scoll_relax"()
    void stream16 "scoll_stream16"(char *target, char *source)
    void stream_fence "scoll_stream_fence"()
    void prefetch_write "scoll_prefetch_write"(void *address)
    void prefetch "__builtin_prefetch"(void *address)
    int leading_zeros "__builtin_clzll"(uint64_t word)

    enum:
        RELAXED "__ATOMIC_RELAXED"
        ACQUIRE "__ATOMIC_ACQUIRE"
        RELEASE "__ATOMIC_RELEASE"
        SEQ_CST "__ATOMIC_SEQ_CST"

    # These take a pointer to an integer of any width.
    void thread_fence "__atomic_thread_fence"(int order)
    uint64_t load "__atomic_load_n"(void *word, int order)
    void store "__atomic_store_n"(void *word, uint64_t value, int order)
    uint64_t swap "__atomic_exchange_n"(void *word, uint64_t value, int order)
    uint64_t fetch_add "__atomic_fetch_add"(void *word, uint64_t value, int order)
    bint compare_swap "__atomic_compare_exchange_n"(
        void *word, void *expected, uint64_t value, bint weak, int success, int failure
    )

cdef extern from "<sched.h>" nogil:
    int sched_yield()
