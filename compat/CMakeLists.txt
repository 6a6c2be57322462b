# Drop-in libraries: other runtimes' C interfaces, over Tarsia's public one.

# Their files have other projects' names, so the Debian package leaves this component out.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME compat)

# Each holds its own copy of the runtime, so that swapping one file is enough, and exports only what
# its sources mark as visible.
function(add_compat_library target file_name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/*.c)
  add_library(${target} SHARED ${sources})
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/compat/include)
  target_link_libraries(${target} PRIVATE tarsia::static Threads::Threads m)
  target_link_options(${target} PRIVATE ${compact_link_options} LINKER:--exclude-libs,ALL)
  # Plug-ins are looked for beside it.
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file_name} C_VISIBILITY_PRESET hidden
                                             BUILD_RPATH $ORIGIN INSTALL_RPATH $ORIGIN)
  install(TARGETS ${target})
endfunction()

file(GLOB library_lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list IN LISTS library_lists)
  get_filename_component(folder ${list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
