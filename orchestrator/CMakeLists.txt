cordon_sources(sources project policy process build device journal run report)
add_library(orchestrator STATIC ${sources})
target_link_libraries(orchestrator PUBLIC formats PkgConfig::YAML PkgConfig::SQLITE)

cordon_sources(cli_sources cli)
add_executable(cordon ${cli_sources})
target_link_libraries(cordon PRIVATE orchestrator)
cordon_place(cordon bin)
