#include <cordon/rendezvous.h>
#include <nccl.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

static void require(ncclResult_t status)
{
    if (status != ncclSuccess) {
        std::printf("NCCL: %s\n", ncclGetErrorString(status));
        std::abort();
    }
}

void all_reduce(int rank, int ranks, size_t n, const float *rows, float *sum)
{
    ncclUniqueId mine = {};
    if (rank == 0)
        require(ncclGetUniqueId(&mine));
    std::vector<ncclUniqueId> ids(ranks);
    cordon_all_gather(&mine, sizeof mine, ids.data());

    ncclComm_t group = nullptr;
    require(ncclCommInitRank(&group, ranks, ids[0], rank));
    require(ncclAllReduce(rows + rank * n, sum, n, ncclFloat, ncclSum, group, nullptr));
    cudaStreamSynchronize(nullptr);
    require(ncclCommDestroy(group));
}
