# abi.h stands for ROCm's headers, and the libraries are opened at run time.
option(CORDON_HIP "Build the hip platform" ON)
if(CORDON_HIP)
  cordon_sources(sources .)
  cordon_platform(hip ${sources} ${gpu_sources})
endif()
