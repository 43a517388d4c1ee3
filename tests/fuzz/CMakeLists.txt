option(CORDON_FUZZ "Link the fuzz targets to libFuzzer, as tests/fuzz/run does" OFF)

add_library(fuzz_support OBJECT fuzz.c $<$<NOT:$<BOOL:${CORDON_FUZZ}>>:replay.c>)
target_link_libraries(fuzz_support PUBLIC orchestrator)
target_link_options(fuzz_support PUBLIC $<$<BOOL:${CORDON_FUZZ}>:-fsanitize=fuzzer>)

# The seeds are those in inputs/NAME, and the files of the repository that match the patterns.
function(cordon_fuzz name)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  file(GLOB_RECURSE seeds CONFIGURE_DEPENDS inputs/${name}/* ${ARGN})
  list(JOIN seeds "," listed)
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/${name}.seeds "${listed}")
  add_executable(fuzz_${name} fuzz_${name}.c)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_support)
  add_test(NAME fuzz_${name} COMMAND fuzz_${name} ${seeds})
endfunction()

cordon_fuzz(commands)
cordon_fuzz(expression)
cordon_fuzz(findings)
cordon_fuzz(gtest)
cordon_fuzz(npy)
cordon_fuzz(rules)

cordon_fuzz(ctest)
target_sources(fuzz_ctest PRIVATE json_lines.c)
target_link_options(fuzz_ctest PRIVATE LINKER:--wrap=child_run)

cordon_fuzz(prologue)
target_link_libraries(fuzz_prologue PRIVATE toolchain)

# The runner is a program, so these two compile its files again.
cordon_fuzz(output)
target_sources(fuzz_output PRIVATE ${PROJECT_SOURCE_DIR}/runner/supervisor/ctest_output.c)

cordon_fuzz(answers)
set(checker python_test/outputs.c python_test/bundle.c kernel_test/dump.c mismatch.c)
list(TRANSFORM checker PREPEND ${PROJECT_SOURCE_DIR}/runner/)
target_sources(fuzz_answers PRIVATE json_lines.c ${checker})

cordon_fuzz(declarations examples/*.cu)
file(GLOB drafts ${PROJECT_SOURCE_DIR}/orchestrator/cli/draft*.c)
target_sources(fuzz_declarations PRIVATE ${drafts})

cordon_fuzz(journal tests/stored/*.jsonl)
target_sources(fuzz_journal PRIVATE json_lines.c)

cordon_fuzz(manifest examples/task.yaml st/task.yaml)
target_link_options(fuzz_manifest PRIVATE LINKER:--wrap=g_file_test,--wrap=files_read)

cordon_fuzz(request)
file(GLOB commands ${PROJECT_SOURCE_DIR}/orchestrator/cli/*.c)
list(FILTER commands EXCLUDE REGEX "/main\\.c$")
target_sources(fuzz_request PRIVATE json_lines.c ${commands})

# The platforms are modules, which nothing can link to.
cordon_fuzz(devices)
target_sources(fuzz_devices PRIVATE ${PROJECT_SOURCE_DIR}/platforms/hip/masks.c)

set(sim_headers ${PROJECT_SOURCE_DIR}/platforms/sim/include)
foreach(name ptx diagnostics)
  cordon_fuzz(${name})
  target_sources(fuzz_${name} PRIVATE $<TARGET_OBJECTS:cudasim>)
  target_compile_definitions(fuzz_${name} PRIVATE CORDON_SIM_WARP_SIZE=32)
  target_include_directories(fuzz_${name} PRIVATE ${sim_headers})
  target_link_libraries(fuzz_${name} PRIVATE toolchain m ${CMAKE_DL_LIBS})
endforeach()
target_compile_definitions(fuzz_diagnostics
                           PRIVATE LACKING_PATH="${sim_headers}/cordon/sim/lacking.txt")
target_link_options(fuzz_diagnostics PRIVATE
                    LINKER:--wrap=g_file_get_contents,--wrap=files_write,--wrap=g_spawn_sync)
