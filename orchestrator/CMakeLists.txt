file(GLOB kinds RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS kinds/*/)
list(FILTER kinds EXCLUDE REGEX "\\.[ch]$")
cordon_sources(sources project kinds ${kinds} policy process workers build dependency state device health journal history run triage report eval slurm)
add_library(orchestrator STATIC ${sources})
target_link_libraries(orchestrator PUBLIC formats PkgConfig::YAML PkgConfig::SQLITE)

cordon_sources(cli_sources cli)
add_executable(cordon ${cli_sources})
target_link_libraries(cordon PRIVATE orchestrator)
target_compile_definitions(cordon PRIVATE CORDON_IN_WHEEL=$<BOOL:${SKBUILD}>)
cordon_place(cordon bin)

# Before 1.5.1 libgit2 does not check ssh host keys.
pkg_check_modules(GIT2 IMPORTED_TARGET libgit2>=1.5.1)
if(GIT2_FOUND)
  cordon_sources(git_sources git)
  add_executable(cordon-git ${git_sources} project/url.c)
  target_link_libraries(cordon-git PRIVATE formats PkgConfig::GIT2)
  cordon_place(cordon-git libexec)
else()
  message(WARNING "Without libgit2 1.5.1 or later, this cordon cannot fetch `dependencies`")
endif()

# The assembler includes the page's parts, which the compiler's dependency list does not show.
file(GLOB page ${CMAKE_CURRENT_SOURCE_DIR}/report/page.*)
set_source_files_properties(report/html.c PROPERTIES OBJECT_DEPENDS "${page}")
