# libonert.so: the nnfw interface of Samsung ONE's runtime.

add_compat_library(tarsia_nnfw onert)

# Earlier releases called it libnnfw-dev.so.
set(earlier_name ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libnnfw-dev.so)
add_custom_command(
  TARGET tarsia_nnfw POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink $<TARGET_FILE_NAME:tarsia_nnfw> ${earlier_name}
  VERBATIM)
install(FILES ${earlier_name} TYPE LIB)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/compat/include/nnfw TYPE INCLUDE)
