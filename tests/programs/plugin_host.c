/* A program with no BLAS. It opens each plugin in turn under one name, prints what its `product` returns, and closes it. */
#include <assert.h>
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        assert(!symlink(argv[i], "plugin.so"));
        void *plugin = dlopen("./plugin.so", RTLD_NOW);
        printf("%g\n", ((double (*)(void))dlsym(plugin, "product"))());
        dlclose(plugin);
        assert(!dlopen("./plugin.so", RTLD_NOW | RTLD_NOLOAD) && !unlink("plugin.so"));
    }
}
