#include "platforms/gpu/library.h"

#include <dlfcn.h>
#include <string.h>

bool library_load(const char *const *files, const LibrarySymbol *symbols, const char *remedy,
                  Result *result)
{
    void *library = NULL;
    for (; *files && !library; files++)
        library = dlopen(*files, RTLD_LAZY);
    for (; library && symbols->name; symbols++) {
        void *address = dlsym(library, symbols->name);
        if (!address)
            break;
        memcpy(symbols->slot, &address, sizeof address);
    }
    return !symbols->name ||
           result_set(result, OUTCOME_ENVIRONMENT_ERROR, "%s; %s", dlerror(), remedy);
}
