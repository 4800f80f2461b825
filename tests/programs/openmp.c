/* Prints how many cores its own thread may use, and then the cores of each of offblas's threads. */
#define _GNU_SOURCE
#include <omp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

void dgemm_(char *, char *, int *, int *, int *, double *, double *, int *, double *, int *, double *, double *, int *);

int main(void) {
    static double a[600 * 600], c[600 * 600], one = 1;
    int n = 600;
    cpu_set_t own;
    dgemm_("N", "N", &n, &n, &n, &one, a, &n, a, &n, &one, c, &n);
    sched_getaffinity(0, sizeof own, &own);
    printf("%d %d\n", omp_get_num_places(), CPU_COUNT(&own));
    fflush(stdout);
    return !!system("for task in /proc/$PPID/task/*; do echo $(cat $task/comm) $(grep Cpus_allowed: $task/status); done");
}
