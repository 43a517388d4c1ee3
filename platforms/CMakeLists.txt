add_library(toolchain STATIC toolchain.c)
target_link_libraries(toolchain PUBLIC base)
cordon_ship_headers(include)

function(cordon_platform name)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE toolchain ${CMAKE_DL_LIBS})
  cordon_place(${name} lib/cordon)
endfunction()

cordon_sources(gpu_sources gpu)
add_subdirectory(sim)
add_subdirectory(cuda)
add_subdirectory(hip)
