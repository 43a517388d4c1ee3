# LLVM is opened at run time, so only the headers of its C interface are needed here.
file(GLOB llvm_directories /usr/lib/llvm-19/include /usr/lib/llvm-2*/include)
find_path(LLVM_C_INCLUDE_DIR llvm-c/Transforms/PassBuilder.h HINTS ${llvm_directories} REQUIRED)
cordon_sources(sources . check compile instructions ptx run)
cordon_ship_headers(include)

# The same sources build both simulators, which differ in the width of a warp.
function(cordon_simulator name warp_size)
  cordon_platform(${name} ${sources} ../gpu/library.c)
  target_compile_definitions(${name} PRIVATE CORDON_SIM_WARP_SIZE=${warp_size})
  # Registers are read as integers and as floats. Loops over lanes need the vectoriser of -O3.
  target_compile_options(${name} PRIVATE -fno-strict-aliasing -ffp-contract=off -fno-math-errno -fno-trapping-math
                                         $<IF:$<BOOL:${CORDON_SANITIZE}>,-O1,-O3>)
  target_include_directories(${name} PRIVATE include)
  target_include_directories(${name} SYSTEM PRIVATE ${LLVM_C_INCLUDE_DIR})
  target_link_libraries(${name} PRIVATE m)
  # One process may load both simulators, and each must reach its own state.
  target_link_options(${name} PRIVATE LINKER:-Bsymbolic LINKER:--exclude-libs,ALL)
endfunction()

cordon_simulator(cudasim 32)
cordon_simulator(hipsim 64)
