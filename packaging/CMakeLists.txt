# What is installed beside the programs, and the Debian package.

# Fills a template from `cordon --help`, which a cross build cannot run.
function(cordon_describe script template path)
  if(CMAKE_CROSSCOMPILING)
    return()
  endif()
  set(reference ${PROJECT_SOURCE_DIR}/docs/commands.md)
  set(output ${PROJECT_BINARY_DIR}/${path})
  cmake_path(GET path PARENT_PATH directory)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${directory})
  add_custom_command(OUTPUT ${output}
                     COMMAND ${CMAKE_COMMAND} -E env CORDON=$<TARGET_FILE:cordon> LC_ALL=C
                             REFERENCE=${reference} VERSION=${PROJECT_VERSION}
                             awk -f help.awk -f ${script}.awk ${template} > ${output}
                     DEPENDS cordon help.awk ${script}.awk ${template} ${reference}
                     WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} VERBATIM)
  add_custom_target(describe_${script} ALL DEPENDS ${output})
  install(FILES ${output} DESTINATION ${directory})
endfunction()

cordon_describe(man cordon.1.in share/man/man1/cordon.1)
cordon_describe(bash cordon.bash.in share/bash-completion/completions/cordon)
cordon_describe(zsh cordon.zsh.in share/zsh/site-functions/_cordon)

foreach(directory packaging/schemas packaging/deploy examples st ci/templates)
  cmake_path(GET directory FILENAME name)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${directory} ${PROJECT_BINARY_DIR}/share/cordon/${name}
       SYMBOLIC)
  install(DIRECTORY ../${directory} DESTINATION share/cordon
          PATTERN .cordon EXCLUDE PATTERN __pycache__ EXCLUDE)
endforeach()
install(FILES ../README.md ../CHANGELOG.md DESTINATION share/doc/cordon)
install(DIRECTORY ../docs DESTINATION share/doc/cordon)
# For editors, which look for the headers that users include in the usual place.
install(FILES ../golden/include/cordon/golden.h ../platforms/include/cordon/rendezvous.h
        DESTINATION include/cordon)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT cordon CACHE STRING "The Maintainer field of the Debian package")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "CI test orchestrator for GPU kernels")
set(CPACK_PACKAGE_DESCRIPTION "Runs the tests of CUDA and HIP kernels on GPUs or on simulators, and says
who is to blame for each failure.")
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/debian.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Goldens and simulated kernels are compiled when they run.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "gcc, clang-19")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, python3-numpy")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS cmake)
include(CPack)
