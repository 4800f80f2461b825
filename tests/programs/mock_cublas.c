/* cuBLAS's Level 3 for mock_driver.c, by OpenBLAS. MAJOR is its CUDA version.
   With MOCK_IDLE set, gemm touches no memory, so that its operands can have any size. */
#include "mock_lock.h"
#include <dlfcn.h>
#include <signal.h>
#include <string.h>

static void (*routine(const char *name))() { return dlsym(dlopen("libopenblas.so.0", RTLD_LAZY), name); }

#define OP(code) &"NTC"[code]
#define FILL(code) &"LU"[code]
#define SIDE(code) &"LR"[code]
#define DIAG(code) &"NU"[code]

int cublasCreate_v2(void **handle) { return *handle = handle, 0; }
int cublasSetStream_v2() { return 0; }
int cublasSetMathMode(void *handle, int mode) { return mode > (MAJOR >= 13 ? 8 : MAJOR >= 11 ? 3 : 1) ? 7 : 0; }
#if MAJOR >= 11
int cublasSetSmCountTarget() { return 0; }
#endif
#if MAJOR >= 13
int cublasSetEmulationStrategy() { return 0; }
int cublasSetFixedPointEmulationMantissaControl() { return 0; }
#endif

#define SYMM(function, name) \
    int function(void *h, int side, int fill, int m, int n, void *alpha, void *a, int lda, void *b, int ldb, \
                 void *beta, void *c, int ldc) { \
        return routine(name)(SIDE(side), FILL(fill), &m, &n, alpha, a, &lda, b, &ldb, beta, c, &ldc), 0; \
    }

#define LEVEL_3(P, p, bytes) \
    int cublas##P##gemm_v2(void *h, int op_a, int op_b, int m, int n, int k, void *alpha, void *a, int lda, void *b, \
                           int ldb, void *beta, void *c, int ldc) { \
        if (k == 0 && MAJOR < 13) raise(SIGFPE); \
        if (getenv("MOCK_IDLE")) return 0; \
        hold_lock("MOCK_GEMM"); \
        return routine(#p "gemm_")(OP(op_a), OP(op_b), &m, &n, &k, alpha, a, &lda, b, &ldb, beta, c, &ldc), 0; \
    } \
    int cublas##P##trsm_v2(void *h, int side, int fill, int op, int diag, int m, int n, void *alpha, void *a, int lda, \
                           void *b, int ldb) { \
        return routine(#p "trsm_")(SIDE(side), FILL(fill), OP(op), DIAG(diag), &m, &n, alpha, a, &lda, b, &ldb), 0; \
    } \
    int cublas##P##trmm_v2(void *h, int side, int fill, int op, int diag, int m, int n, void *alpha, void *a, int lda, \
                           char *b, int ldb, char *c, int ldc) { \
        for (size_t col = 0; col < n; col++) memmove(c + col * ldc * bytes, b + col * ldb * bytes, m * bytes); \
        return routine(#p "trmm_")(SIDE(side), FILL(fill), OP(op), DIAG(diag), &m, &n, alpha, a, &lda, c, &ldc), 0; \
    } \
    int cublas##P##geam(void *h, int op_a, int op_b, int m, int n, void *alpha, char *a, int lda, void *beta, void *b, \
                        int ldb, char *c, int ldc) { \
        if (op_a || a != c) return 15; \
        for (size_t col = 0; col < n; col++) routine(#p "scal_")(&m, alpha, c + col * ldc * bytes, &(int){1}); \
        return 0; \
    } \
    SYMM(cublas##P##symm_v2, #p "symm_")

LEVEL_3(S, s, 4) LEVEL_3(D, d, 8) LEVEL_3(C, c, 8) LEVEL_3(Z, z, 16)
SYMM(cublasChemm_v2, "chemm_") SYMM(cublasZhemm_v2, "zhemm_")
