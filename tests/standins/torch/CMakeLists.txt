# A PyTorch and a driver for the tests of --poison. They are in C++, so that the compiler and not a
# copy of poison/torch.h decides their ABI. Python loads them, so they have no sanitizer.
if(NOT TARGET poison)
  return()
endif()
enable_language(CXX)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "-Wall;-O0" LINK_OPTIONS "")
set(package ${PROJECT_BINARY_DIR}/standins/python/torch)
add_library(standin_streams SHARED driver.cpp)
add_library(standin_torch MODULE allocator.cpp)
target_link_libraries(standin_streams PRIVATE cuda_headers)
target_link_libraries(standin_torch PRIVATE standin_streams)
set_target_properties(standin_streams PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1)
set_target_properties(standin_streams standin_torch PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package}
                      CXX_STANDARD 17)
configure_file(package.py ${package}/__init__.py COPYONLY)
