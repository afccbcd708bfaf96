// Opens the library that its first argument names with RTLD_DEEPBIND, and runs that one's `main`.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **words) {
    void *library = dlopen(words[1], RTLD_LAZY | RTLD_DEEPBIND);
    if (!library) return fprintf(stderr, "%s\n", dlerror()), 9;
    int (*run)(int, char **) = dlsym(library, "main");
    run(count - 1, words + 1);
}
