/* The build fails if the hip module's idea of ROCm's binary interface is not the headers'. */
#include "platforms/hip/abi.h"

#include "tests/standins/hip/runtime.h"

#include <rocm_smi/rocm_smi.h>

#define SAME(ours, theirs) _Static_assert((size_t)(ours) == (size_t)(theirs), #ours)
#define SAME_PLACE(ours, our_field, theirs, their_field)                                           \
    SAME(offsetof(ours, our_field), offsetof(theirs, their_field));                                \
    SAME(sizeof((ours){0}.our_field), sizeof((theirs){0}.their_field))

SAME(HIP_OUT_OF_MEMORY, hipErrorOutOfMemory);
SAME(HIP_INSUFFICIENT_DRIVER, hipErrorInsufficientDriver);
SAME(HIP_NO_DEVICE, hipErrorNoDevice);
SAME(HIP_INVALID_DEVICE, hipErrorInvalidDevice);
SAME(HIP_INVALID_IMAGE, hipErrorInvalidImage);
SAME(HIP_NO_BINARY_FOR_GPU, hipErrorNoBinaryForGpu);
SAME(HIP_ECC_NOT_CORRECTABLE, hipErrorECCNotCorrectable);
SAME(HIP_INVALID_KERNEL_FILE, hipErrorInvalidKernelFile);
SAME(HIP_ATTRIBUTE_INTEGRATED, hipDeviceAttributeIntegrated);
SAME(HIP_ATTRIBUTE_L2_BYTES, hipDeviceAttributeL2CacheSize);
SAME(HIP_ATTRIBUTE_UNITS, hipDeviceAttributeMultiprocessorCount);

_Static_assert(sizeof(HipProperties) >= sizeof(Properties), "HipProperties");
SAME_PLACE(HipProperties, name, Properties, name);
SAME_PLACE(HipProperties, memory_bytes, Properties, totalGlobalMem);
SAME_PLACE(HipProperties, target, Properties, gcnArchName);

SAME(sizeof(HipKernelNode), sizeof(hipKernelNodeParams));
SAME_PLACE(HipKernelNode, block, hipKernelNodeParams, blockDim);
SAME_PLACE(HipKernelNode, extra, hipKernelNodeParams, extra);
SAME_PLACE(HipKernelNode, function, hipKernelNodeParams, func);
SAME_PLACE(HipKernelNode, grid, hipKernelNodeParams, gridDim);
SAME_PLACE(HipKernelNode, arguments, hipKernelNodeParams, kernelParams);
SAME_PLACE(HipKernelNode, shared_bytes, hipKernelNodeParams, sharedMemBytes);

SAME(SMI_INSUFFICIENT_SIZE, RSMI_STATUS_INSUFFICIENT_SIZE);
_Static_assert(UINT64_C(1) << SMI_BLOCK_COUNT > RSMI_GPU_BLOCK_LAST, "SMI_BLOCK_COUNT");
SAME(sizeof(SmiErrorCount), sizeof(rsmi_error_count_t));
SAME_PLACE(SmiErrorCount, uncorrected, rsmi_error_count_t, uncorrectable_err);
SAME(sizeof(SmiProcess), sizeof(rsmi_process_info_t));
SAME_PLACE(SmiProcess, pid, rsmi_process_info_t, process_id);
SAME_PLACE(SmiProcess, memory_bytes, rsmi_process_info_t, vram_usage);
SAME(SMI_JUNCTION, RSMI_TEMP_TYPE_JUNCTION);
SAME(SMI_CURRENT, RSMI_TEMP_CURRENT);
SAME(SMI_CORE_CLOCK, RSMI_CLK_TYPE_SYS);
SAME(SMI_MEMORY_CLOCK, RSMI_CLK_TYPE_MEM);
SAME(SMI_DRIVER, RSMI_SW_COMP_DRIVER);
_Static_assert(sizeof(SmiClock) >= sizeof(rsmi_frequencies_t), "SmiClock");
#if HIP_VERSION_MAJOR >= 6
#define LAYOUT since_6
#else
#define LAYOUT before_6
#endif
SAME_PLACE(SmiClock, LAYOUT.count, rsmi_frequencies_t, num_supported);
SAME_PLACE(SmiClock, LAYOUT.current, rsmi_frequencies_t, current);
SAME_PLACE(SmiClock, LAYOUT.hertz[0], rsmi_frequencies_t, frequency[0]);
