#include <cub/device/device_scan.cuh>
#include <thrust/device_vector.h>

cudaError_t inclusive_sum(int n, const int *x, int *sums)
{
    size_t bytes = 0;
    cub::DeviceScan::InclusiveSum(nullptr, bytes, x, sums, n);
    thrust::device_vector<char> workspace(bytes);
    cudaStream_t stream = nullptr;
    cudaStreamCreate(&stream);
    cudaError_t status =
        cub::DeviceScan::InclusiveSum(workspace.data().get(), bytes, x, sums, n, stream);
    cudaStreamSynchronize(stream);
    cudaStreamDestroy(stream);
    return status;
}
