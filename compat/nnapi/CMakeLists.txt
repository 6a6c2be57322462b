# libneuralnetworks.so: Android's Neural Networks API, with the operations that Samsung's ONE adds.

add_compat_library(tarsia_nnapi neuralnetworks)
target_include_directories(tarsia_nnapi PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/compat/include/nnapi TYPE INCLUDE)
