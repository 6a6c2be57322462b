# The manual page and the shells' completions, which the command writes from its own tables.

set(TARSIA_HOST_COMMAND "" CACHE FILEPATH
    "For a cross build: this version's tarsia for the building machine, to write the manual page")

set(describer tarsia_command)
if(TARSIA_HOST_COMMAND)
  set(describer ${TARSIA_HOST_COMMAND})
elseif(CMAKE_CROSSCOMPILING)
  # CMake puts the emulator before a target's name. A toolchain may name one that is not installed.
  if(CMAKE_CROSSCOMPILING_EMULATOR)
    list(GET CMAKE_CROSSCOMPILING_EMULATOR 0 emulator_name)
    find_program(emulator_path ${emulator_name} NO_CACHE NO_CMAKE_FIND_ROOT_PATH)
  endif()
  if(NOT emulator_path)
    message(NOTICE "The manual page and the completions are left out of a cross build with no "
                   "emulator: set TARSIA_HOST_COMMAND to have them")
    return()
  endif()
endif()

# The arguments after the folder are the command's.
function(describe name folder)
  set(path ${CMAKE_CURRENT_BINARY_DIR}/described/${name})
  add_custom_command(OUTPUT ${path} COMMAND ${describer} ${ARGN} > ${path} DEPENDS ${describer} VERBATIM)
  target_sources(tarsia_descriptions PRIVATE ${path})
  install(FILES ${path} DESTINATION ${folder})
endfunction()

file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/described)
add_custom_target(tarsia_descriptions ALL)
describe(tarsia.1 ${CMAKE_INSTALL_MANDIR}/man1 --manual)
describe(tarsia ${CMAKE_INSTALL_DATADIR}/bash-completion/completions --completion bash)
describe(_tarsia ${CMAKE_INSTALL_DATADIR}/zsh/site-functions --completion zsh)
describe(tarsia.fish ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d --completion fish)
