# cordon-toy is cordon with this folder, and with one more row in the table of kinds.
set(table ${PROJECT_SOURCE_DIR}/orchestrator/kinds/table.c)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table})
file(READ ${table} text)
string(REPLACE "ROW(COMMAND_KIND)" "ROW(TOY_KIND) ROW(COMMAND_KIND)" text "${text}")
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/table.c.in "${text}")
configure_file(${CMAKE_CURRENT_BINARY_DIR}/table.c.in table.c COPYONLY)

add_executable(cordon-toy toy.c ${CMAKE_CURRENT_BINARY_DIR}/table.c $<TARGET_OBJECTS:cordon>)
target_link_libraries(cordon-toy PRIVATE orchestrator)
set_target_properties(cordon-toy PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
