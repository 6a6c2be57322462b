# The parts that a build can leave out. docs/embedded.md describes them.

include(CMakeDependentOption)

string(COMPARE NOTEQUAL "${CMAKE_SYSTEM_NAME}" Generic has_system)
cmake_dependent_option(TARSIA_OS "Use the system's files, threads and malloc" ON has_system OFF)

set(TARSIA_OPERATORS "" CACHE STRING "Build only these operators, such as conv_2d;softmax")
set(TARSIA_MODEL "" CACHE FILEPATH "Build only the operators of these .tflite or .circle models")

# Parts that may put any operator into a graph need them all.
string(COMPARE EQUAL "${TARSIA_OPERATORS}${TARSIA_MODEL}" "" has_all_operators)

option(TARSIA_TFLITE "Read and write .tflite and .circle models" ON)
option(TARSIA_CPU_BACKEND "Build the fast kernels, beside the reference backend" ON)
cmake_dependent_option(TARSIA_ONNX "Read and write .onnx models" ON has_all_operators OFF)
cmake_dependent_option(TARSIA_TRAINING "Train models" ON has_all_operators OFF)
cmake_dependent_option(TARSIA_QUANTIZE "Quantise models" ON "has_all_operators;TARSIA_TFLITE" OFF)
cmake_dependent_option(TARSIA_PLUGINS "Place nodes on backends, and load plug-ins" ON
                       "has_all_operators;TARSIA_OS" OFF)
cmake_dependent_option(TARSIA_PACKAGES "Read nnpackages, if cJSON and libzip are found" ON
                       "has_all_operators;TARSIA_OS" OFF)

set(builds_programs OFF)
if(PROJECT_IS_TOP_LEVEL AND TARSIA_OS)
  set(builds_programs ON)
endif()
