find_library(BOOST_CONTEXT_LIBRARY libboost_context.a REQUIRED)
cordon_sources(sources compile run)
cordon_ship_headers(include)

# The same sources build both simulators, which differ in the width of a warp.
function(cordon_simulator name warp_size)
  cordon_platform(${name} ${sources})
  target_compile_definitions(${name} PRIVATE CORDON_SIM_WARP_SIZE=${warp_size})
  target_compile_options(${name} PRIVATE -frounding-math)
  target_include_directories(${name} PRIVATE include)
  target_link_libraries(${name} PRIVATE ${BOOST_CONTEXT_LIBRARY} m)
  # One process may load both simulators, and each must reach its own state.
  target_link_options(${name} PRIVATE LINKER:-Bsymbolic LINKER:--exclude-libs,ALL)
endfunction()

cordon_simulator(cudasim 32)
cordon_simulator(hipsim 64)
