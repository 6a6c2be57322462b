# Each test_*.c here is one cmocka program, linked with every file in support/.

find_library(CMOCKA_LIBRARY cmocka REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC tarsia_internal ${CMOCKA_LIBRARY} Threads::Threads m)
target_compile_definitions(test_support PUBLIC PROJECT_FOLDER="${PROJECT_SOURCE_DIR}")
if(CMAKE_CROSSCOMPILING OR CMAKE_C_FLAGS MATCHES "-fsanitize=thread")
  target_compile_definitions(test_support PUBLIC RUNS_SLOWLY)
endif()
set_target_properties(test_support PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

file(GLOB test_sources CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS test_sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

# It sees only the drop-in library, as a user's program would.
if(TARSIA_COMPAT)
  add_executable(test_tflite_c compat/test_tflite_c.c)
  target_link_libraries(test_tflite_c PRIVATE tarsia_tflite ${CMOCKA_LIBRARY})
  target_compile_definitions(test_tflite_c PRIVATE PROJECT_FOLDER="${PROJECT_SOURCE_DIR}")
  add_test(NAME test_tflite_c COMMAND test_tflite_c)
endif()

if(TARSIA_COMPAT)
  file(GLOB nnfw_sources CONFIGURE_DEPENDS compat/test_nnfw_*.c)
  foreach(source IN LISTS nnfw_sources)
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source} compat/nnfw_support.c)
    target_link_libraries(${name} PRIVATE tarsia_nnfw ${CMOCKA_LIBRARY} m)
    target_compile_definitions(${name} PRIVATE PROJECT_FOLDER="${PROJECT_SOURCE_DIR}"
                                               HAS_PACKAGES=$<BOOL:${package_libraries}>)
    add_test(NAME ${name} COMMAND ${name})
  endforeach()
endif()

if(TARSIA_COMPAT)
  foreach(name test_nnapi test_nnapi_misuse)
    add_executable(${name} compat/${name}.c)
    target_link_libraries(${name} PRIVATE tarsia_nnapi ${CMOCKA_LIBRARY} Threads::Threads m)
    add_test(NAME ${name} COMMAND ${name})
  endforeach()
endif()

# Not in support/, as it would replace malloc in every test.
target_sources(test_block PRIVATE interposed/malloc_watch.c)

if(package_libraries)
  target_compile_definitions(test_package PRIVATE HAVE_PACKAGES)
  target_compile_definitions(test_costs PRIVATE HAVE_PACKAGES)
endif()

add_subdirectory(microkernels)
