/* What `ctest --show-only=json-v1` prints, as far as the tasks that are made of it. */
#include "orchestrator/kinds/ctest/ctest.h"
#include "orchestrator/process/children.h"
#include "tests/fuzz/fuzz.h"

#include <unistd.h>

static const uint8_t *listing;
static size_t listing_size;

/* The linker sends this here, in place of running CTest. */
bool pretend_run(const Spawn *spawn, Fd outlet, int timeout_ms,
                 Ending *ending) __asm__("__wrap_child_run");
bool pretend_run(const Spawn *spawn, Fd outlet, int timeout_ms, Ending *ending)
{
    return write(outlet, listing, listing_size) == (ssize_t)listing_size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    listing = data;
    listing_size = size;
    fuzz_write("CTestTestfile.cmake", "", 0);
    fuzz_write("DartConfiguration.tcl", data, size);
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    Settings settings = {.suite_directory = (char *)fuzz_scratch()};
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) tasks = ctest_import(&(SuiteRequest){&settings, warnings}, &error);
    g_assert(!tasks == !!error);
    for (guint i = 0; tasks && i < tasks->len; i++) {
        const Task *task = tasks->pdata[i];
        g_assert(task->name && task->devices >= 1 && task->timeout_ms >= 0);
    }
    return 0;
}
