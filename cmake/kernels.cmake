# Compiles the microkernels once for each instruction set of the architecture.

include(CheckCCompilerFlag)

set(kernel_folder ${PROJECT_SOURCE_DIR}/src/backends/cpu/kernels)
set(vector_sources common/float_gemm.c common/depthwise.c common/pooling.c common/elementwise.c
                   common/interpolation.c common/mixed.c common/reducing.c common/float_moves.c
                   common/backward.c common/choices.c common/learning.c common/winograd.c
                   common/scoring.c)

# HEADERS are the folders in which the sources find vector.h and dot.h. A set that the compiler does
# not know is left out, and the table keeps the entries of the sets below it.
function(add_kernels isa)
  cmake_parse_arguments(PARSE_ARGV 1 kernel "" "" "HEADERS;FLAGS;SOURCES")
  foreach(flag IN LISTS kernel_FLAGS)
    string(MAKE_C_IDENTIFIER "compiler_knows${flag}" is_known)
    check_c_compiler_flag(${flag} ${is_known})
    if(NOT ${is_known})
      message(WARNING "The compiler lacks ${flag}: building without the ${isa} kernels")
      return()
    endif()
  endforeach()
  list(TRANSFORM kernel_HEADERS PREPEND ${kernel_folder}/)
  list(TRANSFORM kernel_SOURCES PREPEND ${kernel_folder}/)
  add_library(tarsia_${isa} OBJECT ${kernel_SOURCES})
  target_include_directories(tarsia_${isa} PRIVATE ${kernel_HEADERS})
  target_compile_definitions(tarsia_${isa} PRIVATE KERNEL_ISA=${isa})
  # With a sanitizer's checks in every copy, an inlined and unrolled kernel compiles for minutes.
  # It is also several times the size.
  if(CMAKE_C_FLAGS MATCHES "-fsanitize=" OR CMAKE_BUILD_TYPE STREQUAL "MinSizeRel")
    target_compile_definitions(tarsia_${isa} PRIVATE TARSIA_NO_FORCED_EXPANSION)
  endif()
  target_compile_options(tarsia_${isa} PRIVATE ${kernel_FLAGS})
  set_property(SOURCE ${PROJECT_SOURCE_DIR}/src/backends/cpu/microkernels.c APPEND
               PROPERTY COMPILE_DEFINITIONS TARSIA_HAS_${isa})
  set(object_libraries ${object_libraries} tarsia_${isa} PARENT_SCOPE)
endfunction()

add_kernels(generic HEADERS generic
            SOURCES ${vector_sources} common/integer_gemm.c generic/lookup.c common/routines.c)
target_compile_options(tarsia_generic PRIVATE ${compact_options})
# Where nearly every CPU has kernels of its own, the portable ones are expanded only for convolutions
# with packed weights, and those for training are compiled for size.
if(NOT architecture STREQUAL "other")
  target_compile_definitions(tarsia_generic PRIVATE KERNELS_ARE_FALLBACK)
  set(rolled_sources ${vector_sources} common/routines.c)
  list(FILTER rolled_sources EXCLUDE REGEX "gemm|depthwise|winograd")
  list(TRANSFORM rolled_sources PREPEND ${kernel_folder}/)
  set(is_generic $<STREQUAL:$<TARGET_PROPERTY:NAME>,tarsia_generic>)
  set_property(SOURCE ${rolled_sources} APPEND
               PROPERTY COMPILE_DEFINITIONS $<${is_generic}:TARSIA_NO_FORCED_EXPANSION>)
  list(FILTER rolled_sources INCLUDE REGEX "/(backward|choices|learning)[.]c$")
  set_property(SOURCE ${rolled_sources} APPEND PROPERTY COMPILE_OPTIONS $<${is_generic}:${smallest_options}>)
endif()

if(architecture STREQUAL "x86")
  set(avx2_flags -mavx2 -mfma)
  set(avx512_flags ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  add_kernels(avx2 HEADERS avx2 FLAGS ${avx2_flags}
              SOURCES ${vector_sources} common/integer_gemm.c avx2/lookup.c common/routines.c)
  add_kernels(avxvnni HEADERS avxvnni avx2 FLAGS ${avx2_flags} -mavxvnni
              SOURCES common/integer_gemm.c common/dot_depthwise.c)
  add_kernels(avx512 HEADERS avx512 FLAGS ${avx512_flags}
              SOURCES ${vector_sources} common/integer_gemm.c avx512/lookup.c)
  add_kernels(avx512vnni HEADERS avx512vnni avx512 FLAGS ${avx512_flags} -mavx512vnni
              SOURCES common/integer_gemm.c common/dot_depthwise.c)
  add_kernels(amx HEADERS avx512vnni avx512 FLAGS ${avx512_flags} -mavx512vnni -mamx-tile -mamx-int8
              SOURCES amx/integer_gemm.c)
elseif(architecture STREQUAL "arm64")
  set(byte_sources neon/integer_gemm.c neon/byte_depthwise.c)
  set(crowded_sources ${byte_sources} common/float_gemm.c i8mm/integer_gemm.c)
  list(TRANSFORM crowded_sources PREPEND ${kernel_folder}/)
  set(crowded_options "")
  set(tuning "")
  if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
    # Cores that reorder instructions hardly mind their order, so it is for those that do not.
    set(tuning -mtune=cortex-a53)
    # If GCC may move loads before it assigns registers, it spills where tiles fill them.
    set(crowded_options -fno-tree-ter -fno-schedule-insns -frename-registers)
  elseif(CMAKE_C_COMPILER_ID MATCHES "Clang")
    # The loops that choose among the tiles are larger than Clang usually unrolls.
    set(crowded_options -mllvm -pragma-unroll-threshold=200000)
  endif()
  set_source_files_properties(${crowded_sources} PROPERTIES COMPILE_OPTIONS "${crowded_options}")
  add_kernels(neon HEADERS neon FLAGS ${tuning}
              SOURCES ${vector_sources} ${byte_sources} neon/lookup.c common/routines.c)
  add_kernels(dotprod HEADERS dotprod neon FLAGS ${tuning} -march=armv8.2-a+dotprod
              SOURCES ${byte_sources})
  add_kernels(i8mm HEADERS dotprod neon FLAGS ${tuning} -march=armv8.2-a+dotprod+i8mm
              SOURCES i8mm/integer_gemm.c)
endif()
