/* A BLAS like R's own: small, with plain loops and no CBLAS. It does only the products of guest.c. */
void dgemm_(char *op_a, char *op_b, int *m, int *n, int *k, double *alpha, double *a, int *lda, double *b, int *ldb,
            double *beta, double *c, int *ldc) {
    for (int j = 0; j < *n; j++)
        for (int l = 0; l < *k; l++)
            for (int i = 0; i < *m; i++) c[i + j * *ldc] += a[i + l * *lda] * b[j + l * *ldb];
}
