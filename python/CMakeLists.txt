# The Python package. An ordinary build leaves it in build/python, ready to import. Under pip, the
# component `python` is what goes into the wheel.

set(headers_hint "Python 3.11 or later with its headers (Debian's python3-dev)")
if(NOT CMAKE_CROSSCOMPILING OR SKBUILD)
  find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
endif()
if(NOT Python_FOUND AND SKBUILD)
  message(FATAL_ERROR "Building Tarsia's wheel needs ${headers_hint}")
elseif(NOT Python_FOUND)
  message(NOTICE "The Python package is left out: it needs a native build, and ${headers_hint}")
  return()
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/tarsia)
file(GLOB extension_sources CONFIGURE_DEPENDS extension/*.c)
add_library(tarsia_python MODULE ${extension_sources})
# With the stable ABI, one binary serves every Python from 3.11 on.
target_compile_definitions(tarsia_python PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(tarsia_python PRIVATE Python::Module tarsia::static)
# Its copy of the library is private, so another one in the process is neither used nor replaced.
target_link_options(tarsia_python PRIVATE ${compact_link_options}
                    $<$<PLATFORM_ID:Linux>:LINKER:--exclude-libs,ALL>)
set_target_properties(tarsia_python PROPERTIES PREFIX "" OUTPUT_NAME _core SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY ${package} C_VISIBILITY_PRESET hidden
                      BUILD_RPATH $ORIGIN/../../lib INSTALL_RPATH $ORIGIN)

if(NOT SKBUILD)
  file(MAKE_DIRECTORY ${package})
  file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tarsia tarsia/*)
  list(REMOVE_ITEM modules __pycache__)
  foreach(module IN LISTS modules)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tarsia/${module} ${package}/${module} SYMBOLIC)
  endforeach()
  return()
endif()

install(TARGETS tarsia_python DESTINATION tarsia COMPONENT python)
# The command is the program itself, and starts no Python. Each of the two finds plug-ins relative
# to itself, and only pip knows where they will lie, so each gets a copy.
set_target_properties(tarsia_command PROPERTIES INSTALL_RPATH $ORIGIN/../lib/tarsia)
install(TARGETS tarsia_command DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
if(TARGET tarsia_opencl)
  install(TARGETS tarsia_opencl DESTINATION tarsia COMPONENT python)
  install(TARGETS tarsia_opencl DESTINATION ${SKBUILD_DATA_DIR}/lib/tarsia COMPONENT python)
endif()
