#include "platforms/cuda/module.h"

#include "platforms/gpu/compile.h"
#include "platforms/gpu/device.h"

static GArray *listed; /* CudaDevice */

static bool list(GArray *devices, Result *result)
{
    listed = g_array_new(FALSE, TRUE, sizeof(CudaDevice));
    return cuda_list_devices(devices, listed, result);
}

static void watch(void)
{
    cuda_watch(listed);
}

static bool read_device(guint index, Readings *readings, Result *result)
{
    return cuda_read(index, cuda_is_slice(&g_array_index(listed, CudaDevice, index)), readings,
                     result);
}

static void list_processes(GArray *processes)
{
    cuda_list_processes(listed, processes);
}

static bool deduce_numbers(int *numbers)
{
    return cuda_deduce_numbers(listed, numbers);
}

static const Numbering NUMBERING = {.mask_variable = "CUDA_VISIBLE_DEVICES",
                                    .order_variable = "CUDA_DEVICE_ORDER",
                                    .pci_order = "PCI_BUS_ID",
                                    .deduce = deduce_numbers};

static const Monitor MONITOR = {.list = list,
                                .watch = watch,
                                .health = cuda_health,
                                .read = read_device,
                                .list_processes = list_processes,
                                .numbering = &NUMBERING};

const Platform cordon_platform = {
    .toolchain = &gpu_toolchain,
    .device = &gpu_device_ops,
    .monitor = &MONITOR,
    .device_benchmark = &gpu_benchmark,
};
