/* Leaves a dgemm by siglongjmp from a signal handler, and then makes more calls from a deeper frame. */
#include <assert.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

void dgemm_(char *, char *, int *, int *, int *, double *, double *, int *, double *, int *, double *, double *, int *);

enum { N = 1000 };
static double a[N * N], c[N * N];
static sigjmp_buf back;

static void leave(int signal) { siglongjmp(back, 1); }

static void multiply(int n, int depth) {
    volatile char frame[4096] = {0};
    double one = 1, zero = 0;
    if (depth > 0) multiply(n, depth - 1);
    else dgemm_("N", "N", &n, &n, &n, &one, a, &n, a, &n, &zero, c, &n);
    frame[0]++;
}

int main(void) {
    for (int i = 0; i < N * N; i++) a[i] = 1;
    multiply(300, 0);
    signal(SIGALRM, leave);
    if (!sigsetjmp(back, 1)) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 5000}}, NULL);
        multiply(N, 0);
        pause();
    }
    /* The array is the program's again. */
    for (int i = 0; i < N * N; i++) c[i] = -1;
    multiply(1, 3);
    usleep(300000);
    for (int i = 1; i < N * N; i++) assert(c[i] == -1);
    multiply(301, 3);
    assert(c[0] == 301);
}
