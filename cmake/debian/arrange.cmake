# CPack runs this on the staged files, to put them as Debian's policy asks.

if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()
set(share ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX}/share)

file(REMOVE ${share}/doc/tarsia/LICENSE)
configure_file(${CMAKE_CURRENT_LIST_DIR}/copyright ${share}/doc/tarsia/copyright COPYONLY
               NO_SOURCE_PERMISSIONS)

if(EXISTS ${share}/man/man1/tarsia.1)
  execute_process(COMMAND gzip -9 --no-name ${share}/man/man1/tarsia.1 COMMAND_ERROR_IS_FATAL ANY)
  # Debian's zsh looks at site-functions only under /usr/local.
  file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
endif()
