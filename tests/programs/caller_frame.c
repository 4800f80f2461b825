/* Calls routines without hidden string lengths, on a stack that is read-only just past their arguments.
   A real caller keeps its variables there, and storing even the same value would undo another thread's write. */
#include <dlfcn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { STACK = 8 << 20, ABOVE = 64 << 10 };

static char *stack;
static ucontext_t home, away;

#define CALL(name, count, ...)                                                            \
    do {                                                                                  \
        getcontext(&away);                                                                \
        away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK};                      \
        away.uc_link = &home;                                                             \
        makecontext(&away, (void (*)(void))dlsym(RTLD_DEFAULT, name), count, __VA_ARGS__); \
        swapcontext(&home, &away);                                                        \
    } while (0)

int main(void) {
    stack = mmap(NULL, STACK + ABOVE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (stack == MAP_FAILED || mprotect(stack + STACK, ABOVE, PROT_READ) || !dlopen("libblas.so.3", RTLD_NOW | RTLD_GLOBAL))
        return 1;
    /* The first call binds the routine, and the second takes the shortcut for small calls. */
    for (int round = 0; round < 2; round++) {
        int n = 1, pivot, info;
        double a = 2, b = 3, c, one = 1, zero = 0;
        CALL("dgemm_", 13, "N", "N", &n, &n, &n, &one, &a, &n, &b, &n, &zero, &c, &n);
        CALL("dtrmm_", 11, "L", "L", "N", "N", &n, &n, &one, &b, &n, &c, &n);
        CALL("dgesv_", 8, &n, &n, &a, &n, &pivot, &c, &n, &info);
        printf("%g\n", c);
    }
}
