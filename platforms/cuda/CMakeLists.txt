# Only headers are needed: the libraries are opened at run time.
option(CORDON_CUDA "Build the cuda platform if its headers are found" ON)
# ci/setup and pip's build environment have them from NVIDIA's wheels.
list(TRANSFORM CMAKE_PREFIX_PATH APPEND /nvidia/*/include OUTPUT_VARIABLE in_packages)
file(GLOB fetched ${PROJECT_SOURCE_DIR}/.tools/cuda-headers/nvidia/*/include ${in_packages})
set(hints $ENV{CUDA_HOME}/include $ENV{CUDA_PATH}/include /usr/local/cuda/include ${fetched})
find_path(CUDA_DRIVER_INCLUDE cuda.h HINTS ${hints})
find_path(CUDA_NVRTC_INCLUDE nvrtc.h HINTS ${hints})
find_path(CUDA_NVML_INCLUDE nvml.h HINTS ${hints})
if(NOT (CORDON_CUDA AND CUDA_DRIVER_INCLUDE AND CUDA_NVRTC_INCLUDE AND CUDA_NVML_INCLUDE))
  message(STATUS "The cuda platform is left out: it needs cuda.h, nvrtc.h and nvml.h")
  return()
endif()

add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE ${CUDA_DRIVER_INCLUDE}
                           ${CUDA_NVRTC_INCLUDE} ${CUDA_NVML_INCLUDE})
cordon_sources(sources .)
cordon_platform(cuda ${sources} ${gpu_sources})
target_link_libraries(cuda PRIVATE cuda_headers)

# It is loaded into users' Python, which has no sanitizer's runtime. poison/torch.h says why x86-64.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  cordon_sources(poison_sources poison)
  add_library(poison MODULE ${poison_sources} ../gpu/library.c ../../base/files.c
              ../../base/json.c ../../base/outcome.c ../../base/text.c)
  target_link_libraries(poison PRIVATE cuda_headers PkgConfig::GLIB PkgConfig::JANSSON
                        ${CMAKE_DL_LIBS})
  target_compile_options(poison PRIVATE -fno-sanitize=all -fexceptions)
  target_link_options(poison PRIVATE -fno-sanitize=all)
  cordon_place(poison lib/cordon)
endif()
