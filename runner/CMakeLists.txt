cordon_sources(format_sources format)
add_library(formats STATIC ${format_sources})
target_link_libraries(formats PUBLIC golden)

cordon_sources(sources . compile kernel_test python_test golden health sandbox supervisor)
add_executable(cordon-runner ${sources})
target_link_libraries(cordon-runner PRIVATE formats toolchain PkgConfig::SECCOMP ${CMAKE_DL_LIBS})
target_include_directories(cordon-runner PRIVATE ${PROJECT_SOURCE_DIR}/platforms/include)
# Users' code calls <cordon/golden.h> and <cordon/rendezvous.h>, which this program defines.
target_link_options(cordon-runner PRIVATE LINKER:--export-dynamic)
cordon_place(cordon-runner libexec)

# It is loaded into users' programs, which have no sanitizer's runtime, or have their own.
cordon_sources(hook_sources gtest)
add_library(gtest_hook MODULE ${hook_sources})
target_link_libraries(gtest_hook PRIVATE ${CMAKE_DL_LIBS})
target_compile_options(gtest_hook PRIVATE -fno-sanitize=all)
target_link_options(gtest_hook PRIVATE -fno-sanitize=all)
cordon_place(gtest_hook lib/cordon)

# The forks of a Python fork server load this to confine themselves, likewise with no sanitizer.
cordon_sources(sandbox_sources sandbox)
list(REMOVE_ITEM sandbox_sources ${CMAKE_CURRENT_SOURCE_DIR}/sandbox/environment.c)
add_library(sandbox MODULE ${sandbox_sources} format/channel.c format/fields.c format/sandbox.c
            ../base/files.c ../base/json.c ../base/outcome.c ../base/text.c)
target_link_libraries(sandbox PRIVATE PkgConfig::GLIB PkgConfig::JANSSON PkgConfig::SECCOMP)
target_compile_options(sandbox PRIVATE -fno-sanitize=all)
target_link_options(sandbox PRIVATE -fno-sanitize=all LINKER:--no-undefined)
cordon_place(sandbox lib/cordon)

file(GLOB scripts CONFIGURE_DEPENDS python/*.py golden/python/*.py pytest/*.py
     python_test/python/*.py)
foreach(script ${scripts})
  get_filename_component(name ${script} NAME)
  configure_file(${script} ${PROJECT_BINARY_DIR}/share/cordon/${name} COPYONLY)
endforeach()
install(FILES ${scripts} DESTINATION share/cordon)
