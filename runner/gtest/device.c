#include "runner/gtest/device.h"

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* These go through the driver, because most programs link the CUDA runtime statically. The types
 * are those of cuda.h, which this library does not need to be built. */
typedef struct {
    int (*count)(int *count);
    int (*get_state)(int device, unsigned *flags, int *is_active);
    int (*retain)(void **context, int device);
    int (*release)(int device);
    int (*push)(void *context);
    int (*pop)(void **context);
    int (*synchronize)(void);
    int (*describe)(int error, const char **text);
} Cuda;

static const Cuda *find_cuda(void)
{
    static Cuda cuda;
    void *driver = cuda.count ? NULL : dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (driver)
        cuda = (Cuda){dlsym(driver, "cuDeviceGetCount"),
                      dlsym(driver, "cuDevicePrimaryCtxGetState"),
                      dlsym(driver, "cuDevicePrimaryCtxRetain"),
                      dlsym(driver, "cuDevicePrimaryCtxRelease_v2"),
                      dlsym(driver, "cuCtxPushCurrent_v2"),
                      dlsym(driver, "cuCtxPopCurrent_v2"),
                      dlsym(driver, "cuCtxSynchronize"),
                      dlsym(driver, "cuGetErrorString")};
    return cuda.count ? &cuda : NULL;
}

static int synchronize_primary_context(const Cuda *cuda, int device)
{
    unsigned flags = 0;
    int is_active = 0, error = cuda->get_state(device, &flags, &is_active);
    void *context = NULL;
    if (error || !is_active || (error = cuda->retain(&context, device)))
        return error;
    if (!(error = cuda->push(context))) {
        error = cuda->synchronize();
        cuda->pop(&context);
    }
    cuda->release(device);
    return error;
}

static bool synchronize_cuda(char *text, size_t size)
{
    const Cuda *cuda = find_cuda();
    int count = 0, error = 0;
    if (!cuda || cuda->count(&count))
        return true;
    for (int device = 0; device < count && !error; device++)
        error = synchronize_primary_context(cuda, device);
    const char *words = NULL;
    if (error) {
        cuda->describe(error, &words);
        (void)snprintf(text, size, "CUDA error %d: %s", error, words ? words : "unknown");
    }
    return !error;
}

/* Any call of HIP would start it, so HSA, which it runs on, is asked whether that has happened. */
static bool synchronize_hip(char *text, size_t size)
{
    enum { HSA_SYSTEM_INFO_VERSION_MAJOR = 0 };
    int (*ask)(int, void *) = dlsym(RTLD_DEFAULT, "hsa_system_get_info");
    int (*synchronize)(void) = dlsym(RTLD_DEFAULT, "hipDeviceSynchronize");
    const char *(*describe)(int) = dlsym(RTLD_DEFAULT, "hipGetErrorString");
    uint16_t version = 0;
    int error =
        ask && synchronize && !ask(HSA_SYSTEM_INFO_VERSION_MAJOR, &version) ? synchronize() : 0;
    if (error)
        (void)snprintf(text, size, "HIP error %d: %s", error, describe(error));
    return !error;
}

bool device_synchronize(char *text, size_t size)
{
    const char *platform = getenv("CORDON_PLATFORM");
    if (platform && strcmp(platform, "cuda") == 0)
        return synchronize_cuda(text, size);
    return !platform || strcmp(platform, "hip") != 0 || synchronize_hip(text, size);
}
