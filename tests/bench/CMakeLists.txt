add_library(elements MODULE elements.c)
target_link_libraries(elements PRIVATE golden)
