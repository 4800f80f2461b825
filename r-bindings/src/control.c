/* The routines of the package, but for those of a profile. */
#include "api.h"

#include <dlfcn.h>
#include <string.h>

DL_FUNC find(const char *name) {
    void *address = dlsym(RTLD_DEFAULT, name);
    if (!address) Rf_error("the offblas library in this process has no %s; upgrade it", name);
    DL_FUNC function;
    memcpy(&function, &address, sizeof function);
    return function;
}

static SEXP loaded(void) {
    return Rf_ScalarLogical(dlsym(RTLD_DEFAULT, "offblas_version") != NULL);
}

/* Returns NULL, or the loader's complaint. */
static SEXP load(SEXP path) {
    return dlopen(Rf_translateChar(STRING_ELT(path, 0)), RTLD_NOW | RTLD_GLOBAL) ? R_NilValue : Rf_mkString(dlerror());
}

static SEXP enable(void) {
    API(offblas_enable)();
    API(offblas_use_huge_pages)();
    return R_NilValue;
}

static SEXP disable(void) {
    API(offblas_disable)();
    return R_NilValue;
}

static SEXP check_setting(SEXP variable, SEXP value) {
    char cause[1024];
    const char *text = Rf_translateChar(STRING_ELT(value, 0));
    if (API(offblas_check_setting)(CHAR(STRING_ELT(variable, 0)), text, cause, sizeof cause)) Rf_error("%s", cause);
    return R_NilValue;
}

static SEXP reload_settings(void) {
    API(offblas_reload_settings)();
    return R_NilValue;
}

static SEXP share_times(SEXP needs_its_own) {
    char path[64];
    API(offblas_share_times)(Rf_asLogical(needs_its_own), path, sizeof path);
    return Rf_mkString(path);
}

static SEXP set_mode(SEXP mode) {
    return Rf_ScalarInteger(API(offblas_set_mode)(Rf_asInteger(mode)));
}

static SEXP status(void) {
    size_t capacity = API(offblas_status)(NULL, 0) + 1;
    char *text = R_alloc(capacity, 1);
    API(offblas_status)(text, capacity);
    return Rf_mkString(text);
}

/* The columns of a data frame. Counts are doubles, since R's integers have 32 bits. */
static SEXP counters(void) {
    size_t capacity = API(offblas_counters)(NULL, 0);
    offblas_counter *rows = (offblas_counter *)R_alloc(capacity, sizeof *rows);
    size_t count = API(offblas_counters)(rows, capacity);
    if (count > capacity) count = capacity;

    const char *names[] = {"routine",     "cpu_calls",   "gpu_calls",     "bytes_moved",
                           "cpu_seconds", "gpu_seconds", "seconds_saved", ""};
    SEXP columns = PROTECT(Rf_mkNamed(VECSXP, names));
    for (int column = 0; column < Rf_length(columns); column++)
        SET_VECTOR_ELT(columns, column, Rf_allocVector(column == 0 ? STRSXP : REALSXP, count));
    for (size_t i = 0; i < count; i++) {
        const offblas_counter *row = &rows[i];
        const double numbers[] = {row->cpu_calls,   row->gpu_calls,   row->bytes_moved,
                                  row->cpu_seconds, row->gpu_seconds, row->seconds_saved};
        SET_STRING_ELT(VECTOR_ELT(columns, 0), i, Rf_mkChar(row->routine));
        for (int column = 1; column < Rf_length(columns); column++)
            REAL(VECTOR_ELT(columns, column))[i] = numbers[column - 1];
    }
    UNPROTECT(1);
    return columns;
}

static SEXP reset_counters(void) {
    API(offblas_reset_counters)();
    return R_NilValue;
}

/* Takes one string, and doubles that hold whole numbers. */
static SEXP explain(SEXP routine, SEXP dimensions) {
    size_t count = Rf_xlength(dimensions);
    int64_t *sizes = (int64_t *)R_alloc(count, sizeof *sizes);
    for (size_t i = 0; i < count; i++) sizes[i] = (int64_t)REAL(dimensions)[i];
    offblas_estimate estimate;
    char cause[1024];
    if (API(offblas_explain)(CHAR(STRING_ELT(routine, 0)), sizes, count, &estimate, cause, sizeof cause))
        Rf_error("%s", cause);

    const char *names[] = {"route", "reason", "cpu_seconds", "gpu_seconds", "crossover", ""};
    SEXP result = PROTECT(Rf_mkNamed(VECSXP, names));
    SET_VECTOR_ELT(result, 0, Rf_mkString(estimate.on_gpu ? "gpu" : "cpu"));
    SET_VECTOR_ELT(result, 1, Rf_mkString(estimate.reason));
    SET_VECTOR_ELT(result, 2, Rf_ScalarReal(estimate.cpu_seconds));
    SET_VECTOR_ELT(result, 3, Rf_ScalarReal(ISNAN(estimate.gpu_seconds) ? NA_REAL : estimate.gpu_seconds));
    SET_VECTOR_ELT(result, 4, Rf_ScalarReal(estimate.crossover ? (double)estimate.crossover : NA_REAL));
    UNPROTECT(1);
    return result;
}

#define METHOD(name, arguments) {#name, (DL_FUNC)(void (*)(void))name, arguments}

void R_init_offblas(DllInfo *library) {
    static const R_CallMethodDef methods[] = {
        METHOD(loaded, 0),        METHOD(load, 1),            METHOD(enable, 0),         METHOD(disable, 0),
        METHOD(check_setting, 2), METHOD(reload_settings, 0), METHOD(set_mode, 1),       METHOD(status, 0),
        METHOD(counters, 0),      METHOD(reset_counters, 0),  METHOD(explain, 2),        METHOD(share_times, 1),
        METHOD(times_so_far, 0),  METHOD(begin_profile, 0),   METHOD(end_profile, 0),    {NULL, NULL, 0},
    };
    R_registerRoutines(library, NULL, methods, NULL, NULL);
    R_useDynamicSymbols(library, FALSE);
}
