cmake_minimum_required(VERSION 3.21)

file(STRINGS include/tarsia/base.h version_line REGEX "define TARSIA_VERSION ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(tarsia VERSION ${version} DESCRIPTION "A neural-network runtime" LANGUAGES C)

option(TARSIA_BUILD_CLI "Build the tarsia command" ${PROJECT_IS_TOP_LEVEL})
option(TARSIA_PACKAGES "Read nnpackages, if cJSON and libzip are found" ON)
option(TARSIA_OPENCL "Build the OpenCL backend, if OpenCL is found" ${PROJECT_IS_TOP_LEVEL})
option(TARSIA_BUILD_TESTS "Build the C tests, which need cmocka" OFF)
option(TARSIA_WARNINGS_AS_ERRORS "Fail the build on a warning" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Integer results must not depend on where a compiler chooses to fuse a multiply and an add.
add_compile_options(-ffp-contract=off -Wall -Wextra -Wpedantic -Wshadow -Wvla -Wstrict-prototypes
                    -Wmissing-prototypes)
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
if(TARSIA_WARNINGS_AS_ERRORS)
  add_compile_options(-Werror)
endif()

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/library.cmake)
include(cmake/install.cmake)

if(TARSIA_BUILD_CLI)
  add_subdirectory(cli)
endif()
if(TARSIA_OPENCL)
  add_subdirectory(plugins/opencl)
endif()
if(TARSIA_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests/c)
endif()
