# Options that keep the library small.

include(CheckCCompilerFlag)
include(CheckCSourceCompiles)
include(CheckLinkerFlag)

# -O3's peeling and inlining add half to the size of code, and only vector kernels gain from them.
set(compact_options $<$<CONFIG:Release>:-O2>
                    $<$<AND:$<CONFIG:Release>,$<C_COMPILER_ID:GNU>>:-falign-functions=1>
                    $<$<AND:$<CONFIG:Release>,$<C_COMPILER_ID:GNU>>:-falign-jumps=1>
                    $<$<AND:$<CONFIG:Release>,$<C_COMPILER_ID:GNU>>:-fvect-cost-model=cheap>)
set(vectorising_options $<$<CONFIG:Release>:-O3>
                        $<$<AND:$<CONFIG:Release>,$<C_COMPILER_ID:GNU>>:-fvect-cost-model=dynamic>)

# GCC's -Oz only picks shorter instructions than its -Os. Clang's gives up much more speed.
set(smallest_options $<$<CONFIG:Release>:-Os>)
if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND CMAKE_C_COMPILER_VERSION VERSION_GREATER_EQUAL 12)
  set(smallest_options $<$<CONFIG:Release>:-Oz>)
endif()

# On x86, GCC would otherwise pad each of the operators' many small tables to 32 bytes.
check_c_compiler_flag(-malign-data=abi compiler_packs_data)
if(compiler_packs_data)
  list(APPEND compact_options $<$<CONFIG:Release,MinSizeRel>:-malign-data=abi>)
endif()

# Tables for unwinding the stack are a tenth of the library. RelWithDebInfo keeps them.
set(unwinding_options "")
if(CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
  set(unwinding_options $<$<CONFIG:Release,MinSizeRel>:-fno-asynchronous-unwind-tables>)
endif()

set(compact_link_options "")
check_linker_flag(C -Wl,--gc-sections linker_drops_sections)
if(linker_drops_sections)
  list(APPEND compact_link_options -Wl,--gc-sections)
endif()

# The library's calls of its own public functions then need no table of addresses.
check_linker_flag(C -Wl,-Bsymbolic-functions linker_binds_functions)
if(linker_binds_functions)
  list(APPEND compact_link_options -Wl,-Bsymbolic-functions)
endif()

# The operators' tables hold thousands of addresses, each with 24 bytes of relocation unless packed.
check_linker_flag(C -Wl,--fatal-warnings,-z,pack-relative-relocs linker_packs_relocations)
check_c_source_compiles("
  #include <features.h>
  #if !__GLIBC_PREREQ(2, 36)
  #error
  #endif
  int main(void) { return 0; }" loader_unpacks_relocations)
if(linker_packs_relocations AND loader_unpacks_relocations)
  list(APPEND compact_link_options -Wl,-z,pack-relative-relocs)
endif()
