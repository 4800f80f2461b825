/* Asks the driver about peer access in each way that CUDA's runtimes do, and prints what it is told. */
#include <dlfcn.h>
#include <stdio.h>

typedef int (*function)();
int cuDeviceCanAccessPeer() __attribute__((weak));
static void *driver;
static function get;

static function by_dlsym(const char *name) { return dlsym(driver, name); }
static function by_proc_address(const char *name) {
    function found;
    int status;
    return get(name, &found, 13000, 0l, &status), found;
}

static void ask(function (*find)(const char *)) {
    int count, can, supported, rank;
    find("cuDeviceGetCount")(&count), find("cuDeviceCanAccessPeer")(&can, 0, 1);
    find("cuDeviceGetP2PAttribute")(&supported, 2, 0, 1), find("cuDeviceGetP2PAttribute")(&rank, 1, 0, 1);
    printf("%d %d %d %d %d\n", count, can, supported, rank, find("cuCtxEnablePeerAccess")(driver, 0));
}

int main(void) {
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    by_dlsym("cuInit")(0);
    ask(by_dlsym);
    get = by_dlsym("cuGetProcAddress"), ask(by_proc_address);
    get = by_dlsym("cuGetProcAddress_v2"), ask(by_proc_address);
    get = by_proc_address("cuGetProcAddress"), ask(by_proc_address);
    int can;
    if (cuDeviceCanAccessPeer) cuDeviceCanAccessPeer(&can, 0, 1), printf("imported %d\n", can);
}
