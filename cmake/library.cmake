# The library: tarsia::static and tarsia::shared, and tarsia_internal for the tests.

set(kinds static internal)
set(system_libraries m)
if(TARSIA_OS)
  find_package(Threads REQUIRED)
  list(APPEND kinds shared)
  set(system_libraries Threads::Threads m ${CMAKE_DL_LIBS})
endif()

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*.c)
list(FILTER library_sources EXCLUDE REGEX "/src/(backends/cpu/kernels|base/cpu)/")

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  set(architecture x86)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  set(architecture arm64)
else()
  set(architecture other)
endif()
list(APPEND library_sources ${PROJECT_SOURCE_DIR}/src/base/cpu/${architecture}.c)

include(cmake/parts.cmake)
include(cmake/size.cmake)
# All is compiled for size but what a run goes through, and the search for groups and offsets.
set(running "binding|calls|concurrent|dynamic|executor|frame|groups|pool|run|tiles|weight_cache|weight_file")
set(searching "bands|estimate|flow|grouping|lines|order|overwrite|partition|storage|tiling")
set(bookkeeping_sources ${library_sources})
list(FILTER bookkeeping_sources EXCLUDE REGEX
     "/src/((backends/cpu|ops|plan)/|runtime/(${running})[.]|schedule/(${searching})[.])")
# So are checks, and the plain kernels of operators that the CPU backend always takes over.
set(checking "attributes|catalog|check|control|fingerprint|indices|neuron_check|reduced|shapes|spatial|view")
set(replaced "attention|backward_[a-z]+|batch_matmul|convolution|layer_norm|losses|optimizers|pooling|reshape|routines|transpose_conv")
# And operators that leave their loops to others, or that no model spends its time in.
set(delegating "blocks|extend|generate|join|lstm|recurrence|strided_slice")
set(rare "determinant|lookup|lstm_basic|projection|reduce_window|segment")
set(plain_sources ${library_sources})
list(FILTER plain_sources INCLUDE REGEX
     "/src/(ops/(${checking}|${replaced}|${delegating}|${rare})|backends/cpu/(cpu|matrix|unary)|plan/(classify|problem|validate))[.]")
list(APPEND bookkeeping_sources ${plain_sources})
set_source_files_properties(${bookkeeping_sources} PROPERTIES COMPILE_OPTIONS "${smallest_options}")

# These leave their inner loops to the compiler's vectoriser.
set(looping_sources ${library_sources})
list(FILTER looping_sources INCLUDE REGEX "/src/ops/(cast|cell|copying|gather|lstm_integer|lstm_real|numbers|recurrence_steps)")
set_source_files_properties(${looping_sources} PROPERTIES COMPILE_OPTIONS "${vectorising_options}")

add_library(tarsia_objects OBJECT ${library_sources})
target_compile_options(tarsia_objects PRIVATE ${compact_options})
foreach(name IN LISTS package_libraries)
  target_link_libraries(tarsia_objects PRIVATE lib${name})
endforeach()
set(object_libraries tarsia_objects)
if(TARSIA_CPU_BACKEND)
  include(cmake/kernels.cmake)
endif()

set(library_objects "")
foreach(library IN LISTS object_libraries)
  target_include_directories(${library} PRIVATE ${PROJECT_SOURCE_DIR}/include
                                                ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(${library} PRIVATE -ffunction-sections -fdata-sections -fno-math-errno
                                            ${unwinding_options} ${part_options})
  target_compile_definitions(${library} PRIVATE ${part_definitions})
  set_target_properties(${library} PROPERTIES POSITION_INDEPENDENT_CODE ${TARSIA_OS}
                                              C_VISIBILITY_PRESET hidden)
  list(APPEND library_objects $<TARGET_OBJECTS:${library}>)
endforeach()

if(TARSIA_OS)
  add_library(tarsia_shared SHARED ${library_objects})
  set_target_properties(tarsia_shared PROPERTIES VERSION ${PROJECT_VERSION}
                                                 SOVERSION ${PROJECT_VERSION_MAJOR})
  target_link_options(tarsia_shared PRIVATE ${compact_link_options})
  # Plug-ins are looked for beside the library.
  set_target_properties(tarsia_shared PROPERTIES BUILD_RPATH $ORIGIN INSTALL_RPATH $ORIGIN)
endif()

# An archive ignores visibility. So that internal names cannot clash with a program's, the objects
# are merged into one whose hidden symbols are made local.
if(CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF" AND CMAKE_OBJCOPY)
  set(merged_object ${PROJECT_BINARY_DIR}/tarsia.o)
  # Sections of one name, such as those of each operator's `run`, stay apart for the linker to drop.
  set(merging_options "")
  if(part_definitions)
    set(merging_options --unique)
  endif()
  add_custom_command(
    OUTPUT ${merged_object}
    COMMAND ${CMAKE_LINKER} -r ${merging_options} -o ${merged_object} ${library_objects}
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${merged_object}
    DEPENDS ${object_libraries} ${library_objects}
    COMMAND_EXPAND_LISTS VERBATIM)
  add_library(tarsia_static STATIC ${merged_object})
else()
  add_library(tarsia_static STATIC ${library_objects})
endif()

add_library(tarsia_internal STATIC EXCLUDE_FROM_ALL ${library_objects})
target_include_directories(tarsia_internal INTERFACE ${PROJECT_SOURCE_DIR}/src)
set_target_properties(tarsia_internal PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

foreach(kind IN LISTS kinds)
  set_target_properties(tarsia_${kind} PROPERTIES LINKER_LANGUAGE C)
  target_link_libraries(tarsia_${kind} PRIVATE ${system_libraries})
  foreach(name IN LISTS package_libraries)
    target_link_libraries(tarsia_${kind} PRIVATE $<BUILD_INTERFACE:${${name}_library}>
                                                 $<INSTALL_INTERFACE:${name}>)
  endforeach()
  target_include_directories(
    tarsia_${kind} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                             $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()
list(REMOVE_ITEM kinds internal)
foreach(kind IN LISTS kinds)
  set_target_properties(tarsia_${kind} PROPERTIES OUTPUT_NAME tarsia)
  add_library(tarsia::${kind} ALIAS tarsia_${kind})
endforeach()
