/* A cuSOLVER that starts and has no routine. It brings in the cuBLAS that it is linked to. */
#include "mock_lock.h"

__attribute__((constructor)) static void load(void) { hold_lock("MOCK_SOLVER_LOAD"); }

/* NEEDS is a function that it takes from another library. */
#ifdef NEEDS
void NEEDS(void);
#else
static void NEEDS(void) {}
#endif

int cusolverDnCreate(void **handle) { return NEEDS(), *handle = handle, 0; }
int cusolverDnSetStream() { return 0; }
