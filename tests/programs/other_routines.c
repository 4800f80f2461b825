/* Calls routines that are never offloaded, with every kind of argument and result, and prints what they give. */
#include <complex.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

double ddot_(int *, double *, int *, double *, int *);
double complex zdotu_(int *, double complex *, int *, double complex *, int *);
int idamax_(int *, double *, int *);
void cblas_dgemv(int, int, int, int, double, double *, int, double *, int, double, double *, int);
void dgeevx_();

static jmp_buf back;
void xerbla_(void) { longjmp(back, 1); }

/* A routine's address in data, as f2py keeps it. */
static double (*volatile stored)() = ddot_;

int main(void) {
    int n = 2, one = 1, bad = -1, ample = 99, low, high, info, iwork[9];
    double x[] = {3, 4}, y[] = {1, 1}, a[] = {2, 0, 1, 5}, re[2], im[2], unused[9], work[99];
    double complex z[] = {1 + 2 * I, 3};
    if (!setjmp(back))
        dgeevx_("N", "N", "N", "N", &bad, a, &n, re, im, unused, &n, unused, &n, &low, &high, unused, unused, unused, unused,
                work, &ample, iwork, &info, 1L, 1L, 1L, 1L);
    double sum = stored(&n, x, &one, x, &one);
    for (int i = 0; i < 3; i++) sum += ddot_(&n, x, &one, x, &one);
    double complex product = zdotu_(&n, z, &one, z, &one);
    cblas_dgemv(102, 111, 2, 2, 0.5, a, 2, x, 1, 10, y, 1);
    dgeevx_("N", "N", "N", "N", &n, a, &n, re, im, unused, &n, unused, &n, &low, &high, unused, unused, unused, unused, work,
            &ample, iwork, &info, 1L, 1L, 1L, 1L);
    if (fork() == 0) exit(0);
    wait(NULL);
    printf("%g %g %g %d %g %g %g %g %d\n", sum, creal(product), cimag(product), idamax_(&n, x, &one), y[0], y[1], re[0], re[1], info);
}
