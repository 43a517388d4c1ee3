/* The commonest parts of the runtime API that the simulator lacks. They are declared so that a
 * source which mentions them compiles, and a task is skipped only if it calls one. lacking.txt says
 * what each belongs to. */
#pragma once

/* clang-format off */
#define CORDON_HANDLE(name) typedef struct cordon_##name *CORDON_API(name##_t);
CORDON_HANDLE(Graph) CORDON_HANDLE(GraphExec) CORDON_HANDLE(GraphNode) CORDON_HANDLE(MemPool) CORDON_HANDLE(Array)
typedef unsigned long long CORDON_API(TextureObject_t), CORDON_API(SurfaceObject_t);
#if CORDON_SIM_CUDA
#define CUDA_IPC_HANDLE_SIZE 64
#endif
typedef struct { char reserved[64]; } CORDON_API(IpcMemHandle_t), CORDON_API(IpcEventHandle_t);
struct CORDON_API(KernelNodeParams) { void *func; dim3 gridDim, blockDim; unsigned sharedMemBytes; void **kernelParams, **extra; };
enum CORDON_API(StreamCaptureMode) { CORDON_API(StreamCaptureModeGlobal), CORDON_API(StreamCaptureModeThreadLocal), CORDON_API(StreamCaptureModeRelaxed) };
enum CORDON_API(GraphNodeType) { CORDON_API(GraphNodeTypeKernel), CORDON_API(GraphNodeTypeMemcpy), CORDON_API(GraphNodeTypeMemset) };
enum CORDON_API(MemPoolAttr) { CORDON_API(MemPoolAttrReleaseThreshold) = 4 };
enum { CORDON_API(IpcMemLazyEnablePeerAccess) = 1, CORDON_API(EventInterprocess) = 4 };
enum CORDON_API(MemLocationType) { CORDON_API(MemLocationTypeInvalid), CORDON_API(MemLocationTypeDevice), CORDON_API(MemLocationTypeHost) };
struct CORDON_API(MemLocation) { CORDON_API(MemLocationType) type; int id; };

#define CORDON_LACKING(name) extern "C" cordon_error CORDON_API(name)(...);
CORDON_LACKING(StreamBeginCapture) CORDON_LACKING(StreamEndCapture) CORDON_LACKING(GraphCreate) CORDON_LACKING(GraphDestroy)
CORDON_LACKING(GraphInstantiate) CORDON_LACKING(GraphInstantiateWithFlags) CORDON_LACKING(GraphLaunch)
CORDON_LACKING(GraphExecDestroy) CORDON_LACKING(GraphExecUpdate) CORDON_LACKING(GraphGetNodes) CORDON_LACKING(GraphNodeGetType)
CORDON_LACKING(GraphAddKernelNode) CORDON_LACKING(GraphKernelNodeGetParams) CORDON_LACKING(GraphKernelNodeSetParams)
CORDON_LACKING(DeviceEnablePeerAccess) CORDON_LACKING(DeviceDisablePeerAccess) CORDON_LACKING(MemcpyPeer) CORDON_LACKING(MemcpyPeerAsync)
CORDON_LACKING(IpcGetMemHandle) CORDON_LACKING(IpcOpenMemHandle) CORDON_LACKING(IpcCloseMemHandle)
CORDON_LACKING(IpcGetEventHandle) CORDON_LACKING(IpcOpenEventHandle) CORDON_LACKING(StreamGetPriority)
CORDON_LACKING(StreamGetCaptureInfo) CORDON_LACKING(ThreadExchangeStreamCaptureMode)
CORDON_LACKING(DeviceGetDefaultMemPool) CORDON_LACKING(MemPoolSetAttribute) CORDON_LACKING(MallocFromPoolAsync)
CORDON_LACKING(DeviceGetPCIBusId)
CORDON_LACKING(CreateTextureObject) CORDON_LACKING(DestroyTextureObject) CORDON_LACKING(OccupancyMaxActiveClusters)
CORDON_LACKING(OccupancyMaxPotentialClusterSize)

#define CORDON_TEXTURE_READ(name) template <class Texel, class... Where> __device__ Texel name(unsigned long long, Where...);
CORDON_TEXTURE_READ(tex1Dfetch) CORDON_TEXTURE_READ(tex1D) CORDON_TEXTURE_READ(tex2D) CORDON_TEXTURE_READ(tex3D)
    
#if CORDON_SIM_CUDA
__device__ unsigned __isConstant(const void *), __isGridConstant(const void *);
#endif
/* clang-format on */
