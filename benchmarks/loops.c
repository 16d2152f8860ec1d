/* The loops of kernels.py for C OpenSHMEM, which suites/loops.py compiles and runs.
 *
 * Usage: loops FOLDER ENTRIES ACCESSES NUMBERS PASSES OP...
 * FOLDER/PE holds that PE's indices and then their owners, as 64-bit integers. For each op, PE 0
 * writes a line to FOLDER/times: the op, a checksum, and the seconds of each pass.
 */
#include <shmem.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static long entries, accesses, own, *table, *order, *counts, *place, *owner, *result, checksum;

static void histogram(void) {
    for (long i = 0; i < accesses; i++) shmem_long_atomic_add(table + place[i], 1, owner[i]);
}

static void gather(void) {
    for (long i = 0; i < accesses; i++) result[i] = shmem_long_g(table + place[i], owner[i]);
}

static void put(void) {
    for (long i = 0; i < accesses; i++) shmem_long_p(table + place[i], place[i] + 1, owner[i]);
}

static void compare_swap(void) {
    for (long i = 0; i < accesses; i++)
        result[i] = shmem_long_atomic_compare_swap(table + place[i], place[i], place[i], owner[i]);
}

static void permutation(void) {
    long me = shmem_my_pe(), pes = shmem_n_pes(), *board = table, hits = 0, first = 0;
    for (long j = 0; j < 2 * own; j++) board[j] = -1;
    shmem_barrier_all();
    uint64_t random = me + 1;
    for (long number = me * own; number < (me + 1) * own; number++) {
        long j, pe;
        do {
            random = random * 6364136223846793005u + 1442695040888963407u;
            j = (random >> 33) * 2 * own >> 31;
            pe = (random >> 17 & 0xFFFF) * pes >> 16;
        } while (shmem_long_atomic_compare_swap(board + j, -1, number, pe) != -1);
    }
    shmem_barrier_all();
    for (long j = 0; j < 2 * own; j++) hits += board[j] >= 0;
    for (long pe = 0; pe < pes; pe++) shmem_long_p(counts + me, hits, pe);
    shmem_barrier_all();
    for (long pe = 0; pe < me; pe++) first += counts[pe];
    long pe = first / own, at = first % own;
    for (long j = 0; j < 2 * own; j++) {
        if (board[j] < 0) continue;
        shmem_long_p(order + at, board[j], pe);
        if (++at == own) pe++, at = 0;
    }
}

static const struct {
    const char *name;
    void (*run)(void);
} kernels[] = {{"histogram", histogram},       {"gather", gather},          {"put", put},
               {"compare_swap", compare_swap}, {"permutation", permutation}};

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static long sum(const long *numbers, long count) {
    long total = 0;
    for (long i = 0; i < count; i++) total += numbers[i];
    return total;
}

int main(int argc, char **argv) {
    shmem_init();
    entries = atol(argv[2]), accesses = atol(argv[3]), own = atol(argv[4]);
    int passes = atoi(argv[5]), me = shmem_my_pe();
    table = shmem_malloc(entries * sizeof(long));
    order = shmem_malloc(own * sizeof(long));
    counts = shmem_malloc(shmem_n_pes() * sizeof(long));
    place = malloc(3 * accesses * sizeof(long));
    double *seconds = malloc(passes * sizeof(double));
    char path[4096];
    snprintf(path, sizeof path, "%s/%d", argv[1], me);
    FILE *input = fopen(path, "rb");
    snprintf(path, sizeof path, "%s/times", argv[1]);
    FILE *output = me == 0 ? fopen(path, "w") : stdout;
    if (!table || !order || !counts || !place || !seconds || !input || !output ||
        fread(place, sizeof(long), 2 * accesses, input) != (size_t)(2 * accesses)) {
        perror("loops");
        shmem_global_exit(1);
    }
    owner = place + accesses, result = owner + accesses;

    for (int word = 6; word < argc; word++) {
        size_t k = 0;
        while (strcmp(kernels[k].name, argv[word]))
            if (++k == sizeof kernels / sizeof *kernels) shmem_global_exit(2);
        for (long j = 0; j < entries; j++) table[j] = j;
        memset(result, 0, accesses * sizeof(long));
        checksum = 0;
        for (int pass = 0; pass < passes; pass++) {
            shmem_barrier_all();
            double start = now();
            kernels[k].run();
            shmem_barrier_all();
            seconds[pass] = now() - start;
        }
        long mine = kernels[k].run == permutation ? sum(order, own)
                                                  : sum(table, entries) + sum(result, accesses);
        shmem_long_atomic_add(&checksum, mine, 0);
        shmem_barrier_all();
        if (me == 0) {
            fprintf(output, "%s %ld", argv[word], checksum);
            for (int pass = 0; pass < passes; pass++) fprintf(output, " %.9f", seconds[pass]);
            fprintf(output, "\n");
        }
    }
    fflush(output);
    shmem_finalize();
    return 0;
}
