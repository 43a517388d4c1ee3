find_library(BOOST_CONTEXT_LIBRARY libboost_context.a REQUIRED)
cordon_sources(sources .)
cordon_ship_headers(include)

function(cordon_simulator name warp_size)
  cordon_platform(${name} ${sources})
  target_compile_definitions(${name} PRIVATE SIM_WARP_SIZE=${warp_size})
  target_include_directories(${name} PRIVATE include)
  target_link_libraries(${name} PRIVATE ${BOOST_CONTEXT_LIBRARY})
  # One process may load both simulators, and each must reach its own state.
  target_link_options(${name} PRIVATE LINKER:-Bsymbolic-functions LINKER:--exclude-libs,ALL)
endfunction()

cordon_simulator(cudasim 32)
cordon_simulator(hipsim 64)
