# standins/rocm is a ROCm installation with the real compilers, and stand-ins for what needs a GPU.
set(hints $ENV{ROCM_PATH} /opt/rocm)
find_path(HIP_INCLUDE hip/hip_runtime_api.h HINTS ${hints} PATH_SUFFIXES include)
find_path(HIP_SMI_INCLUDE rocm_smi/rocm_smi.h HINTS ${hints} PATH_SUFFIXES include)
find_library(HIP_RTC_LIBRARY NAMES hiprtc amdhip64 HINTS ${hints} PATH_SUFFIXES lib)
find_program(HIPCC hipcc HINTS ${hints} PATH_SUFFIXES bin)
if(NOT (TARGET hip AND HIP_INCLUDE AND HIP_SMI_INCLUDE AND HIP_RTC_LIBRARY AND HIPCC))
  message(STATUS "The hip stand-ins are left out: they need HIP and ROCm SMI")
  return()
endif()

# A `call` is linked with the real runtime, and must find the stand-in loaded under that name.
file(STRINGS ${HIP_INCLUDE}/hip/hip_version.h major REGEX "define HIP_VERSION_MAJOR")
string(REGEX MATCH "[0-9]+" major "${major}")
set(rocm ${PROJECT_BINARY_DIR}/standins/rocm)
cordon_standin(standin_hip libamdhip64.so.${major} abi.c devices.c work.c)
cordon_standin(standin_smi librocm_smi64.so.1 smi.c)
target_link_options(standin_hip PRIVATE LINKER:-soname,libamdhip64.so.${major})
foreach(target standin_hip standin_smi)
  target_compile_definitions(${target} PRIVATE __HIP_PLATFORM_AMD__)
  target_include_directories(${target} SYSTEM PRIVATE ${HIP_INCLUDE} ${HIP_SMI_INCLUDE})
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${rocm}/lib)
endforeach()

cordon_standin_blas(standin_hip ${rocm}/lib libhipblaslt.so.1)
file(CREATE_LINK ${HIP_RTC_LIBRARY} ${rocm}/lib/libhiprtc.so SYMBOLIC)
file(GENERATE OUTPUT ${rocm}/bin/hipcc CONTENT "#!/bin/sh\nunset ROCM_PATH\nexec '${HIPCC}' \"$@\"\n"
     FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
