# What `cpack` makes: one Debian package of the command, the libraries and the headers.

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} ${PROJECT_NAME} Unspecified /)
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/arrange.cmake)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
                                                GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

# The format demands a maintainer. Whoever publishes a package gives a real one.
set(CPACK_PACKAGE_CONTACT "Tarsia <tarsia@tarsia.invalid>" CACHE STRING "The package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "neural-network runtime")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Tarsia runs and trains .tflite, .circle and .onnx models.
This package has the command, the C libraries and their headers.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(control ${PROJECT_BINARY_DIR}/debian)
file(CONFIGURE OUTPUT ${control}/triggers CONTENT "activate-noawait ldconfig\n")
file(CONFIGURE OUTPUT ${control}/shlibs
     CONTENT "libtarsia ${PROJECT_VERSION_MAJOR} tarsia (>= ${PROJECT_VERSION})\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${control}/triggers ${control}/shlibs)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
# dpkg-shlibdeps sees neither what the command loads for a WAV file, nor what the archive needs.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libsndfile1")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libcjson-dev, libzip-dev")

# The architecture and the dependencies would be the building machine's.
if(CMAKE_CROSSCOMPILING)
  set(CPACK_GENERATOR TGZ)
endif()

include(CPack)
