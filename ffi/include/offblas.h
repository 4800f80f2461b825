/* The control API of liboffblas.so and liboffblas_system.so. Any thread may call it. */
#ifndef OFFBLAS_H
#define OFFBLAS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The release, such as "0.1.0". */
const char *offblas_version(void);

enum { OFFBLAS_MODE_AUTO = 0, OFFBLAS_MODE_CPU = 1, OFFBLAS_MODE_GPU = 2 };

/* Sets the mode for the whole process. Returns the previous one, or -1, changing nothing, for an unknown mode. */
int offblas_set_mode(int mode);

/* Describes the library's state in lines of "key: value", without starting a GPU. The keys are version, role
   (preload or system), mode, gpu, profile, config, enabled, idle and layers; a later release may add more. As
   with snprintf, it writes at most `capacity` bytes, the last a NUL, and returns the length of the whole text. */
size_t offblas_status(char *text, size_t capacity);

typedef struct {
    char routine[16];
    uint64_t cpu_calls, gpu_calls;
    /* Between the program's memory and the GPU. */
    uint64_t bytes_moved;
    /* Time in the calls, including that of the calls they make. */
    double cpu_seconds, gpu_seconds;
    /* The CPU's estimate for the offloaded calls, less the time they took. */
    double seconds_saved;
} offblas_counter;

/* Writes at most `capacity` rows, one for each routine called so far, and returns how many there are.
   A call too small for any GPU is counted only while tracing or in OFFBLAS_MODE_GPU. */
size_t offblas_counters(offblas_counter *rows, size_t capacity);
void offblas_reset_counters(void);

/* The time of the program's own calls of one routine that ran where they did for one reason. It includes that of the
   calls that they made. Workspace queries and calls that are too small for any GPU are left out. */
typedef struct {
    char routine[16];
    /* As in the trace, such as "gpu-faster". */
    char reason[24];
    /* 1 if they were those of other processes, and otherwise 0. */
    uint64_t in_workers;
    uint64_t calls;
    double cpu_seconds, gpu_seconds;
    /* What the GPU would have saved, by estimate, but for that reason. */
    double lost_seconds;
} offblas_time;

/* Writes at most `capacity` rows, and returns how many there are. They only grow, so a profile takes differences. */
size_t offblas_times(offblas_time *rows, size_t capacity);
/* The address of the number of calls in those rows, or NULL. It holds until the next offblas_share_times. */
const uint64_t *offblas_timed_calls(void);
/* Forked children add to those rows. So do the workers that start with the variable OFFBLAS_LEDGER set to the path
   that this writes, as snprintf would. It is empty if there is none. In a process that is itself a worker, the rows
   are its parent's, unless it `needs_its_own`. */
size_t offblas_share_times(int needs_its_own, char *path, size_t capacity);
/* Tells `observer` of each of this thread's calls that is added to those rows. NULL ends that. */
void offblas_observe(void (*observer)(const offblas_time *call));

/* Whether a variable such as "OFFBLAS_GPU_START" could take this value from now on. Returns 0, or -1 with the cause
   in `error`, which is cut to `capacity` bytes. */
int offblas_check_setting(const char *variable, const char *value, char *error, size_t capacity);
/* Reads the config file and the environment again. */
void offblas_reload_settings(void);

typedef struct {
    int on_gpu;
    /* As in the trace, such as "gpu-faster". */
    char reason[28];
    /* The second is NaN where there is no GPU, and both are for a call that is never offloaded. */
    double cpu_seconds, gpu_seconds;
    /* The largest dimension at which this shape moves to the GPU, or 0 if it never does. */
    int64_t crossover;
} offblas_estimate;

/* Where a call would run once the GPU has started, given its dimensions in the routine's own order, or one
   that stands for all. The routine may also be a function of R or NumPy, such as "solve", with the rows and
   columns of its matrix. Options may follow its name, as in "dsyevd jobz=N". The last may name a card or a
   profile to answer for, as in "solve profile=RTX 4090". Returns 0, or -1 with the cause in `error`,
   which is cut to `capacity` bytes. */
int offblas_explain(const char *routine, const int64_t *dimensions, size_t count, offblas_estimate *estimate,
                    char *error, size_t capacity);

/* Puts the blocks of 4 MiB or more that the process gets from glibc's malloc from now on on transparent huge pages,
   which take far fewer page faults. Returns 1, or 0 if the setting HUGE_PAGES is off. */
int offblas_use_huge_pages(void);

/* Routes the process's calls through offblas, even if it was opened by dlopen, with RTLD_GLOBAL, after their BLAS.
   It also turns on the layers for NumPy, SciPy and R, unless the setting LAYERS is off. In a process that runs R,
   only R's own thread may call it. */
void offblas_enable(void);

/* Passes every call straight to the CPU routine, uncounted, until offblas_enable. The layers and
   offblas_use_huge_pages also stop. A call on device memory still runs on the GPU. */
void offblas_disable(void);

#ifdef __cplusplus
}
#endif

#endif
