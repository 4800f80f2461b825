/* Usage: products ORDER COUNT. Prints the seconds that the last product took, and fails if it is wrong. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

void dgemm_(char *, char *, int *, int *, int *, double *, double *, int *, double *, int *, double *, double *, int *);

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    int n = atoi(argv[1]), count = atoi(argv[2]);
    size_t size = (size_t)n * n;
    double *a = malloc(size * sizeof *a), *c = calloc(size, sizeof *c), one = 1, zero = 0;
    if (!a || !c) return 2;
    for (size_t i = 0; i < size; i++) a[i] = 1;
    struct timespec start = {0}, end;
    while (count--) {
        clock_gettime(CLOCK_MONOTONIC, &start);
        dgemm_("N", "N", &n, &n, &n, &one, a, &n, a, &n, &zero, c, &n);
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%.9f\n", end.tv_sec - start.tv_sec + (end.tv_nsec - start.tv_nsec) / 1e9);
    return c[size - 1] != n;
}
