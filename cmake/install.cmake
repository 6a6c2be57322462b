# Installs the libraries and headers, a pkg-config file, and a CMake package that gives
# Tarsia::static, Tarsia::shared and Tarsia::headers to find_package(Tarsia), or all in lower case.

include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tarsia)

set_target_properties(tarsia_static PROPERTIES EXPORT_NAME static)
set_target_properties(tarsia_shared PROPERTIES EXPORT_NAME shared)
# For plug-ins, which link nothing.
add_library(tarsia_headers INTERFACE)
target_include_directories(tarsia_headers INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(tarsia_headers PROPERTIES EXPORT_NAME headers)
add_library(tarsia::headers ALIAS tarsia_headers)
# The same names, for a project that uses add_subdirectory.
foreach(kind static shared headers)
  add_library(Tarsia::${kind} ALIAS tarsia_${kind})
endforeach()
install(TARGETS tarsia_static tarsia_shared tarsia_headers EXPORT tarsia-targets)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/tarsia TYPE INCLUDE)
install(EXPORT tarsia-targets NAMESPACE tarsia:: DESTINATION ${package_folder})

# Before 1.0, a new minor version may change the API.
write_basic_package_version_file(${PROJECT_BINARY_DIR}/tarsia-config-version.cmake
                                 COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/tarsia-config.cmake
              ${PROJECT_BINARY_DIR}/tarsia-config-version.cmake DESTINATION ${package_folder})

# The paths are relative to the .pc file, so that `cmake --install --prefix` and moving both work.
file(RELATIVE_PATH headers_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR}
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(private_libraries ${package_libraries} m ${CMAKE_DL_LIBS})
list(JOIN private_libraries " -l" private_libraries)
configure_file(${CMAKE_CURRENT_LIST_DIR}/tarsia.pc.in ${PROJECT_BINARY_DIR}/tarsia.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tarsia.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/tarsia)

if(PROJECT_IS_TOP_LEVEL)
  include(${CMAKE_CURRENT_LIST_DIR}/debian/package.cmake)
endif()
