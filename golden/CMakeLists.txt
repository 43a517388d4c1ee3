cordon_sources(sources .)
add_library(golden STATIC ${sources})
target_include_directories(golden PUBLIC include)
target_link_libraries(golden PUBLIC base PRIVATE PkgConfig::XXHASH)
# Without contraction every CPU gives the same bits; the rest lets the loops be vectorised.
target_compile_options(golden PRIVATE -O3 -fno-fast-math -ffp-contract=off -fno-math-errno
                                      -fno-trapping-math)
cordon_ship_headers(include)
