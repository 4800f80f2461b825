/* Collects the calls of a profile. No R object may be made during a BLAS call, since its caller does not expect a
   garbage collection. So each call raises the signal for which R's own profiler writes down the stack. */
#include "api.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>

static offblas_time *calls;
static size_t count, capacity;

static void on_call(const offblas_time *call) {
    if (count == capacity) {
        offblas_time *larger = realloc(calls, (2 * capacity + 64) * sizeof *calls);
        if (!larger) return;
        calls = larger;
        capacity = 2 * capacity + 64;
    }
    calls[count++] = *call;
    raise(SIGPROF);
}

/* The columns of a data frame. */
static SEXP columns_of(const offblas_time *rows, size_t length) {
    const char *names[] = {"routine", "reason", "in_workers", "calls", "cpu_seconds", "gpu_seconds", "lost_seconds", ""};
    const SEXPTYPE types[] = {STRSXP, STRSXP, LGLSXP, REALSXP, REALSXP, REALSXP, REALSXP};
    SEXP columns = PROTECT(Rf_mkNamed(VECSXP, names));
    for (int column = 0; column < Rf_length(columns); column++)
        SET_VECTOR_ELT(columns, column, Rf_allocVector(types[column], length));
    for (size_t i = 0; i < length; i++) {
        const offblas_time *row = &rows[i];
        const double numbers[] = {row->calls, row->cpu_seconds, row->gpu_seconds, row->lost_seconds};
        SET_STRING_ELT(VECTOR_ELT(columns, 0), i, Rf_mkChar(row->routine));
        SET_STRING_ELT(VECTOR_ELT(columns, 1), i, Rf_mkChar(row->reason));
        LOGICAL(VECTOR_ELT(columns, 2))[i] = row->in_workers != 0;
        for (int column = 3; column < Rf_length(columns); column++)
            REAL(VECTOR_ELT(columns, column))[i] = numbers[column - 3];
    }
    UNPROTECT(1);
    return columns;
}

SEXP times_so_far(void) {
    size_t room = API(offblas_times)(NULL, 0);
    offblas_time *rows = (offblas_time *)R_alloc(room, sizeof *rows);
    size_t length = API(offblas_times)(rows, room);
    return columns_of(rows, length < room ? length : room);
}

/* R's profiler must be running. This stops its timer. */
SEXP begin_profile(void) {
    const struct itimerval never = {{0, 0}, {0, 0}};
    setitimer(ITIMER_PROF, &never, NULL);
    API(offblas_observe)(on_call);
    return R_NilValue;
}

SEXP end_profile(void) {
    API(offblas_observe)(NULL);
    SEXP columns = columns_of(calls, count);
    free(calls);
    calls = NULL;
    count = capacity = 0;
    return columns;
}
