/* Calls dgemm by the names that NVBLAS, MKL and LAPACK 3.12 have for it, on matrices of ones. */
#include <stdio.h>

void dgemm(), dgemm_64(), cblas_dgemm_64();

int main(void) {
    double a[6] = {1, 1, 1, 1, 1, 1}, c[4] = {1, 1, 1, 1}, alpha = 2, beta = 10;
    int n[] = {2, -1}, k[] = {3, -1};
    long wide_n = 2, wide_k = 3;
    dgemm("N", "N", n, n, k, &alpha, a, n, a, k, &beta, c, n);
    dgemm_64("N", "N", &wide_n, &wide_n, &wide_k, &alpha, a, &wide_n, a, &wide_k, &beta, c, &wide_n);
    cblas_dgemm_64(101, 111, 111, 2l, 2l, 3l, alpha, a, 3l, a, 2l, beta, c, 2l);
    printf("%g\n", c[3]);
}
