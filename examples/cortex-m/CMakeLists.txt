# Firmware that runs TARSIA_MODEL on QEMU's mps2-an386 board: see docs/embedded.md.

set(FIRMWARE_BLOCK_BYTES 262144 CACHE STRING "The one block that the library takes memory from")
set(FIRMWARE_MODEL "" CACHE FILEPATH "The model in flash; by default the first of TARSIA_MODEL")

set(models ${FIRMWARE_MODEL} ${TARSIA_MODEL})
if(NOT models)
  message(FATAL_ERROR "The firmware needs a model: set TARSIA_MODEL, or TARSIA_FIRMWARE=OFF")
endif()
list(GET models 0 model)
get_filename_component(model ${model} ABSOLUTE BASE_DIR ${CMAKE_SOURCE_DIR})

set(script ${CMAKE_CURRENT_SOURCE_DIR}/mps2.ld)
add_executable(firmware main.c board.c)
target_compile_definitions(firmware PRIVATE MODEL_PATH="${model}" BLOCK_BYTES=${FIRMWARE_BLOCK_BYTES})
set_source_files_properties(main.c PROPERTIES OBJECT_DEPENDS ${model})
target_link_libraries(firmware PRIVATE Tarsia::static)
target_link_options(firmware PRIVATE -nostartfiles -T${script} -Wl,--gc-sections
                    -Wl,-Map=${PROJECT_BINARY_DIR}/firmware.map)
set_target_properties(firmware PROPERTIES SUFFIX .elf LINK_DEPENDS ${script}
                                          RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
