# The client, for `cordon eval --remote` in any installation. The wheel also has it in site-packages.
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.py py.typed)
foreach(file ${files})
  cmake_path(GET file PARENT_PATH directory)
  configure_file(${file} ${PROJECT_BINARY_DIR}/lib/cordon/client/${file} COPYONLY)
  install(FILES ${file} DESTINATION lib/cordon/client/${directory})
endforeach()
