/* Preloaded beside offblas, this writes each routine's CPU and GPU calls to counters.txt when the program exits. */
#define _GNU_SOURCE
#include "../../ffi/include/offblas.h"
#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>

enum { CAPACITY = 1024 };

__attribute__((destructor)) static void write_counters(void) {
    static offblas_counter rows[CAPACITY];
    __typeof__(offblas_counters) *read_counters = dlsym(RTLD_DEFAULT, "offblas_counters");
    FILE *file = read_counters ? fopen("counters.txt", "w") : NULL;
    if (!file) return;
    for (size_t row = 0, count = read_counters(rows, CAPACITY); row < count; row++)
        fprintf(file, "%s %" PRIu64 " %" PRIu64 "\n", rows[row].routine, rows[row].cpu_calls, rows[row].gpu_calls);
    fclose(file);
}
