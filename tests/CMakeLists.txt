pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Each unit/test_*.c is a program of its own; the other files there are shared by all.
file(GLOB suites CONFIGURE_DEPENDS unit/test_*.c)
cordon_sources(shared unit)
list(REMOVE_ITEM shared ${suites})
add_library(test_support STATIC ${shared})
target_link_libraries(test_support PUBLIC orchestrator toolchain PkgConfig::CMOCKA)
foreach(suite ${suites})
  get_filename_component(name ${suite} NAME_WE)
  add_executable(${name} ${suite})
  target_link_libraries(${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

target_link_options(test_run_loop PRIVATE
                    LINKER:--wrap=g_get_monotonic_time,--wrap=check_start
                    LINKER:--wrap=loop_wait,--wrap=loop_drain)

add_subdirectory(toy_kind)
add_subdirectory(bench)
add_subdirectory(standins)
add_subdirectory(fuzz)
