# Each fuzz_*.c is a libFuzzer program, which scripts/fuzz runs. Without TARSIA_FUZZ they are only
# declared, for the linter.

if(TARSIA_FUZZ)
  # The microkernels have few branches, and tracing their comparisons would slow every run.
  target_compile_options(tarsia_objects PRIVATE -fsanitize=fuzzer-no-link)
  target_compile_options(tarsia_command_parts PRIVATE -fsanitize=fuzzer-no-link)
  target_compile_options(tarsia_opencl_generator PRIVATE -fsanitize=fuzzer-no-link)
  target_compile_definitions(tarsia_objects PRIVATE TARSIA_SEPARATE_ALLOCATIONS)
endif()

add_library(fuzz_harness STATIC harness.c ../c/support/counting_allocator.c
                                ../c/support/random.c ../c/support/written.c)
target_link_libraries(fuzz_harness PRIVATE ${CMOCKA_LIBRARY})
target_include_directories(fuzz_harness PUBLIC ../c ${PROJECT_SOURCE_DIR}/include
                                        PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(fuzz_harness PUBLIC PROJECT_FOLDER="${PROJECT_SOURCE_DIR}")

# A library of its own, as the generator and Tarsia have functions of the same names.
add_library(fuzz_dry_device SHARED dry_device.c)
set_target_properties(fuzz_dry_device PROPERTIES C_VISIBILITY_PRESET hidden)
target_include_directories(fuzz_dry_device PRIVATE ${PROJECT_SOURCE_DIR}/plugins)
target_link_libraries(fuzz_dry_device PRIVATE tarsia_opencl_generator)

add_library(fuzz_library STATIC exercise.c exercise_running.c exercise_writing.c mutant.c
                                mutant_edits.c ${PROJECT_SOURCE_DIR}/plugins/opencl/cache.c
                                ${PROJECT_SOURCE_DIR}/plugins/opencl/generator/text.c)
target_include_directories(fuzz_library PUBLIC ${PROJECT_SOURCE_DIR}/plugins)
target_link_libraries(fuzz_library PUBLIC fuzz_harness fuzz_dry_device tarsia_internal)

add_custom_target(fuzzers)
file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz_*.c)
foreach(source IN LISTS fuzz_sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  if(name MATCHES "inputs|problem")
    target_link_libraries(${name} PRIVATE fuzz_harness tarsia_command_parts)
  else()
    target_link_libraries(${name} PRIVATE fuzz_library)
  endif()
  add_dependencies(fuzzers ${name})
endforeach()
