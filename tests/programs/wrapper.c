/* Ends by jumping to the routine, so that the return address is its own caller's, as in SciPy's cython_blas. */
#define SIX void *a, void *b, void *c, void *d, void *e, void *f
#define THIRTEEN SIX, void *g, void *h, void *i, void *j, void *k, void *l, void *m
void dgemm_(THIRTEEN), dgetrf_(SIX);

void multiply(THIRTEEN) { dgemm_(a, b, c, d, e, f, g, h, i, j, k, l, m); }
void factor(SIX) { dgetrf_(a, b, c, d, e, f); }
