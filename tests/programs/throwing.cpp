/* A program whose xerbla throws, as Octave's does. */
#include <stdio.h>

extern "C" void dgemv_(const char *, int *, int *, double *, double *, int *, double *, int *, double *, double *, int *);
extern "C" void xerbla_(void) { throw 1; }

int main(void) {
    int bad = -1, one = 1;
    double x = 1, y = 1;
    try {
        dgemv_("N", &bad, &one, &x, &x, &one, &x, &one, &x, &y, &one);
    } catch (int) {
        puts("caught");
    }
    dgemv_("N", &one, &one, &x, &x, &one, &x, &one, &x, &y, &one);
}
