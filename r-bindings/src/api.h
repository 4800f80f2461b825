/* Calls the control API of whichever offblas library this process has. Nothing is linked, since that may
   be another one than the package's own. */
#define _GNU_SOURCE
#define R_NO_REMAP
#include <R_ext/Rdynload.h>
#include <R_ext/Visibility.h>
#include <Rinternals.h>

#include "offblas.h"

attribute_hidden DL_FUNC find(const char *name);

/* The function of this name, with the type that the header gives it. */
#define API(name) ((__typeof__(&name))(void (*)(void))find(#name))

attribute_hidden SEXP times_so_far(void);
attribute_hidden SEXP begin_profile(void);
attribute_hidden SEXP end_profile(void);
