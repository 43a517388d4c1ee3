# Libraries that take the place of the vendors' own, so that hardware can be made to fail.
add_library(standin STATIC standin.c)
target_link_libraries(standin PUBLIC PkgConfig::GLIB)

function(cordon_standin target file_name)
  add_library(${target} MODULE ${ARGN})
  target_link_libraries(${target} PRIVATE standin)
  set_target_properties(${target} PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME ${file_name}
                        C_VISIBILITY_PRESET default
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standins)
endfunction()

# A driver is its vendor's matmul library too, under a second name in `directory`.
function(cordon_standin_blas target directory link_name)
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/device_benchmark.c
                                   ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/blas.c)
  target_link_libraries(${target} PRIVATE golden)
  get_target_property(from ${target} LIBRARY_OUTPUT_DIRECTORY)
  get_target_property(name ${target} OUTPUT_NAME)
  file(RELATIVE_PATH driver ${directory} ${from}/${name})
  file(MAKE_DIRECTORY ${directory})
  file(CREATE_LINK ${driver} ${directory}/${link_name} SYMBOLIC)
endfunction()

cordon_standin(standin_unkillable unkillable.so unkillable.c)
if(TARGET cuda)
  cordon_standin(standin_cuda libcuda.so.1 cuda/driver.c cuda/virtual_memory.c)
  cordon_standin(standin_nvml libnvidia-ml.so.1 cuda/nvml.c)
  target_link_libraries(standin_cuda PRIVATE cuda_headers)
  target_link_libraries(standin_nvml PRIVATE cuda_headers)
  cordon_standin_blas(standin_cuda ${PROJECT_BINARY_DIR}/standins/cuda/lib libcublasLt.so.13)
  target_sources(standin_cuda PRIVATE cuda/blas_abi.c)
endif()
add_subdirectory(hip)
add_subdirectory(torch)
