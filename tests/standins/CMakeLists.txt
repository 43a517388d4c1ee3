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

cordon_standin(standin_unkillable unkillable.so unkillable.c)
if(TARGET cuda)
  cordon_standin(standin_cuda libcuda.so.1 cuda/driver.c)
  cordon_standin(standin_nvml libnvidia-ml.so.1 cuda/nvml.c)
  target_link_libraries(standin_cuda PRIVATE cuda_headers)
  target_link_libraries(standin_nvml PRIVATE cuda_headers)
endif()
add_subdirectory(hip)
