cmake_minimum_required(VERSION 3.22)
project(cordon VERSION 0.2.0 LANGUAGES C)

option(CORDON_WERROR "Treat compiler warnings as errors" OFF)
option(CORDON_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(CORDON_COVERAGE "Count the lines that run, with gcc" OFF)
option(CORDON_TESTS "Build the tests, which need cmocka" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE CORDON_VERSION="${PROJECT_VERSION}"
                        GLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_72
                        GLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_72)
# Callbacks and table rows ignore parameters and leave out trailing fields by design.
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -Wno-unused-parameter -Wno-missing-field-initializers
                    $<$<BOOL:${CORDON_WERROR}>:-Werror>)
add_link_options(LINKER:--as-needed)
if(CORDON_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(GLIB REQUIRED IMPORTED_TARGET glib-2.0>=2.72)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson>=2.13)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3>=3.24)
pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp>=2.5)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash>=0.8)

# The build tree has the layout of an installation, and cordon finds its parts from its own path.
function(cordon_place target directory)
  set_target_properties(${target} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${directory}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${directory} PREFIX "")
  if(SKBUILD AND directory STREQUAL bin)
    set(directory ${SKBUILD_SCRIPTS_DIR})
  endif()
  install(TARGETS ${target} DESTINATION ${directory})
endfunction()

# Headers that users' sources are compiled against. FILES_HEADERS in base/files.h says why here.
function(cordon_ship_headers directory)
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/${directory}
       ${directory}/*)
  foreach(header ${headers})
    configure_file(${directory}/${header} ${PROJECT_BINARY_DIR}/lib/cordon/include/${header}
                   COPYONLY)
  endforeach()
  install(DIRECTORY ${directory}/ DESTINATION lib/cordon/include)
endfunction()

# Every C file in the given directories, so that a new file needs no entry here.
function(cordon_sources variable)
  list(TRANSFORM ARGN APPEND /*.c OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

add_subdirectory(base)
add_subdirectory(golden)
add_subdirectory(platforms)
add_subdirectory(runner)
add_subdirectory(orchestrator)
add_subdirectory(python)
add_subdirectory(packaging)
if(CORDON_COVERAGE)
  # Not the platforms: counting would slow the simulators too much.
  foreach(target golden formats cordon-runner orchestrator cordon cordon-git)
    target_compile_options(${target} PRIVATE --coverage -fprofile-update=atomic)
    target_link_options(${target} PUBLIC --coverage)
  endforeach()
  target_sources(cordon-runner PRIVATE tests/coverage.c)
  target_link_options(cordon-runner PRIVATE LINKER:--wrap=_Exit)
endif()
if(CORDON_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
