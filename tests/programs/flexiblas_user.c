/* Multiplies, solves and takes a dot product, on one thread, through FlexiBLAS. */
#include <math.h>
#include <stdio.h>

void dgemm_(), dgesv_(), flexiblas_set_num_threads(int);
int flexiblas_get_num_threads(void);
double ddot_();

enum { N = 300 };
static double a[N * N], x[N * N], b[N * N];

int main(void) {
    int n = N, all = N * N, one = 1, pivots[N], info;
    double alpha = 1, beta = 0;
    for (int i = 0; i < all; i++) a[i] = i % 7 + (i % (N + 1) ? 0 : 9 * N), x[i] = i % 5;
    flexiblas_set_num_threads(1);
    dgemm_("N", "N", &n, &n, &n, &alpha, a, &n, x, &n, &beta, b, &n);
    dgesv_(&n, &n, a, &n, pivots, b, &n, &info);
    for (int i = 0; i < all; i++) b[i] -= x[i];
    int is_right = info == 0 && ddot_(&all, b, &one, b, &one) < 1e-20 && ddot_(&n, x, &one, x, &one) == 6 * N;
    printf("%s, %d thread\n", is_right ? "right" : "wrong", flexiblas_get_num_threads());
}
