# The harness that checks every microkernel against naive C.

option(TARSIA_TEST_EVERY_ISA "Fail the microkernel tests if an instruction set cannot run" OFF)
option(TARSIA_TEST_EMULATED_ISAS "Also test the newer x86 kernels over SIMDe" OFF)

file(GLOB check_sources CONFIGURE_DEPENDS *.c)
list(FILTER check_sources EXCLUDE REGEX "/main.c$")
add_library(microkernel_checks OBJECT ${check_sources})
target_link_libraries(microkernel_checks PUBLIC test_support)

# The arguments after the name are the sets to run in emulation.
function(add_harness name)
  add_executable(${name} main.c)
  target_link_libraries(${name} PRIVATE microkernel_checks)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/c)
  set(emulated 0)
  foreach(isa IN LISTS ARGN)
    add_emulated_kernels(${name} ${isa})
    string(TOUPPER ${isa} constant)
    string(APPEND emulated "|ISA_BIT(ISA_${constant})")
  endforeach()
  target_compile_definitions(${name} PRIVATE "EMULATED_ISAS=(${emulated})")
  set(arguments "")
  if(TARSIA_TEST_EVERY_ISA OR ARGN)
    set(arguments --every-set)
  endif()
  add_test(NAME ${name} COMMAND ${name} ${arguments})
endfunction()

# Compiles a set's sources again, with no instruction-set flags and with an immintrin.h in portable
# C. The symbols keep their names, so the linker takes them in place of the library's.
function(add_emulated_kernels program isa)
  if(NOT TARGET tarsia_${isa})
    return()
  endif()
  get_target_property(sources tarsia_${isa} SOURCES)
  add_library(emulated_${isa} OBJECT ${sources})
  target_include_directories(emulated_${isa} PRIVATE ${PROJECT_SOURCE_DIR}/tests/c/emulation
                             $<TARGET_PROPERTY:tarsia_${isa},INCLUDE_DIRECTORIES>)
  target_include_directories(emulated_${isa} SYSTEM PRIVATE ${SIMDE_FOLDER})
  target_compile_definitions(emulated_${isa} PRIVATE KERNEL_ISA=${isa} TARSIA_NO_FORCED_EXPANSION)
  # -Og compiles these fastest. -Wpsabi is about passing wide vectors by value.
  target_compile_options(emulated_${isa} PRIVATE -Og -Wno-psabi)
  target_link_libraries(${program} PRIVATE emulated_${isa})
endfunction()

add_harness(test_microkernels)
# The oldest core, on which a later instruction in the NEON kernels traps.
if(architecture STREQUAL "arm64" AND "max" IN_LIST CMAKE_CROSSCOMPILING_EMULATOR)
  list(TRANSFORM CMAKE_CROSSCOMPILING_EMULATOR REPLACE "^max$" cortex-a53 OUTPUT_VARIABLE emulator)
  add_test(NAME test_microkernels_cortex_a53
           COMMAND ${emulator} $<TARGET_FILE:test_microkernels> "neon *")
endif()
if(TARSIA_TEST_EMULATED_ISAS AND architecture STREQUAL "x86")
  find_path(SIMDE_FOLDER simde/x86/avx512.h REQUIRED)
  add_harness(test_microkernels_emulated avxvnni avx512 avx512vnni amx)
endif()
