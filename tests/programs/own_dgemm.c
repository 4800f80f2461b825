/* A library with functions of its own under the names that NVBLAS and MKL use. With MAIN, the program that calls them. */
#include <stdio.h>

double dgemm(double a, double b, double c, long d, long e, long f, long g, long h, long i, long j);
const char *dgesv_64(void);

#ifdef MAIN
int main(void) { printf("%g %s\n", dgemm(1, 2, 3, 4, 5, 6, 7, 8, 9, 10), dgesv_64()); }
#else
double dgemm(double a, double b, double c, long d, long e, long f, long g, long h, long i, long j) {
    return a + 10 * b + 100 * c + 1000 * (d + e + f + g + h + i + j);
}
const char *dgesv_64(void) { return "own"; }
#endif
