/* A BLAS and LAPACK whose answers are all wrong. */
#ifndef IDLE
#define IDLE(name) void name##_(void) {}
#endif
IDLE(dgemm) IDLE(zgemm)
IDLE(dgeqp3) IDLE(dormqr) IDLE(dorgqr) IDLE(dgels) IDLE(dgetrs) IDLE(dtrtri) IDLE(dgecon) IDLE(dsygvd) IDLE(dgeev)
