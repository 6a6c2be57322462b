# The OpenCL backend: a plug-in that sees only tarsia/backend.h, and does not link the library.

# The generator calls no driver, so the fuzzers can have it without OpenCL.
file(GLOB generator_sources CONFIGURE_DEPENDS generator/*.c)
add_library(tarsia_opencl_generator OBJECT EXCLUDE_FROM_ALL ${generator_sources})
set_target_properties(tarsia_opencl_generator PROPERTIES POSITION_INDEPENDENT_CODE ON
                                                         C_VISIBILITY_PRESET hidden)
target_link_libraries(tarsia_opencl_generator PUBLIC tarsia::headers)

include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
file(GLOB kernel_paths CONFIGURE_DEPENDS kernels/*.cl)
foreach(path IN LISTS kernel_paths)
  get_filename_component(name ${path} NAME_WE)
  embed_files(kernel_files ${name}_file ${path})
endforeach()
file(CONFIGURE OUTPUT kernel_files.h CONTENT "${kernel_files}")
target_include_directories(tarsia_opencl_generator SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

if(CMAKE_CROSSCOMPILING AND NOT OpenCL_LIBRARY)
  message(NOTICE "The OpenCL backend is left out of a cross build: set OpenCL_LIBRARY and "
                 "OpenCL_INCLUDE_DIR to build it")
  return()
endif()
find_package(OpenCL QUIET)
if(NOT OpenCL_FOUND)
  message(NOTICE "The OpenCL backend is left out: install ocl-icd-opencl-dev and configure again")
  return()
endif()

file(GLOB plugin_sources CONFIGURE_DEPENDS *.c)
add_library(tarsia_opencl MODULE ${plugin_sources})
set_target_properties(tarsia_opencl PROPERTIES OUTPUT_NAME tarsia-opencl C_VISIBILITY_PRESET hidden)
target_compile_definitions(tarsia_opencl PRIVATE CL_TARGET_OPENCL_VERSION=120)
target_link_libraries(tarsia_opencl PRIVATE tarsia_opencl_generator OpenCL::OpenCL)
# A driver's threads and exit handlers outlive its contexts, so it must never be unloaded.
target_link_options(tarsia_opencl PRIVATE LINKER:-z,nodelete)
install(TARGETS tarsia_opencl LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
