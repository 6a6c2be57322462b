add_compat_library(tarsia_tflite tensorflowlite_c)

# Programs that were linked with TensorFlow's own library ask for this version of each symbol.
set(version_script ${CMAKE_CURRENT_SOURCE_DIR}/symbols.map)
target_link_options(tarsia_tflite PRIVATE LINKER:--version-script=${version_script})
set_target_properties(tarsia_tflite PROPERTIES LINK_DEPENDS ${version_script})

install(DIRECTORY ${PROJECT_SOURCE_DIR}/compat/include/tensorflow TYPE INCLUDE)
