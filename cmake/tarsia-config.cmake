include(CMakeFindDependencyMacro)
find_dependency(Threads)

include(${CMAKE_CURRENT_LIST_DIR}/tarsia-targets.cmake)

foreach(tarsia_kind static shared headers)
  if(TARGET tarsia::${tarsia_kind} AND NOT TARGET Tarsia::${tarsia_kind})
    add_library(Tarsia::${tarsia_kind} INTERFACE IMPORTED)
    set_target_properties(Tarsia::${tarsia_kind} PROPERTIES INTERFACE_LINK_LIBRARIES
                                                            tarsia::${tarsia_kind})
  endif()
endforeach()
unset(tarsia_kind)
