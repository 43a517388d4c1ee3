cordon_sources(format_sources format)
add_library(formats STATIC ${format_sources})
target_link_libraries(formats PUBLIC golden)

cordon_sources(sources . compile kernel_test golden health supervisor)
add_executable(cordon-runner ${sources})
target_link_libraries(cordon-runner PRIVATE formats toolchain ${CMAKE_DL_LIBS})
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

file(GLOB scripts CONFIGURE_DEPENDS python/*.py golden/python/*.py pytest/*.py)
foreach(script ${scripts})
  get_filename_component(name ${script} NAME)
  configure_file(${script} ${PROJECT_BINARY_DIR}/share/cordon/${name} COPYONLY)
endforeach()
install(FILES ${scripts} DESTINATION share/cordon)
