# The tarsia command. It sees only the library's public headers.

file(GLOB_RECURSE command_sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.c)
set(json_sources data/json_reader.c commands/plan/problem_json.c)
list(REMOVE_ITEM command_sources ${json_sources} main.c data/zip_on_demand.c)
# The fuzzers link these too.
add_library(tarsia_command_parts OBJECT ${command_sources})
target_link_libraries(tarsia_command_parts PUBLIC tarsia::static m)
target_include_directories(tarsia_command_parts PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})

add_executable(tarsia_command main.c)
set_target_properties(tarsia_command PROPERTIES OUTPUT_NAME tarsia
                                                RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(tarsia_command PRIVATE tarsia_command_parts)
target_link_options(tarsia_command PRIVATE ${compact_link_options})
# Plug-ins are looked for among the libraries, wherever the build or the installation is moved.
file(RELATIVE_PATH libraries_from_command ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(tarsia_command PROPERTIES BUILD_RPATH $ORIGIN/lib
                                                INSTALL_RPATH $ORIGIN/${libraries_from_command})

include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
set(page commands/plan/page)
embed_files(page_files page_markup ${page}/page.html)
embed_files(page_files page_script ${page}/data.js ${page}/charts.js ${page}/tables.js ${page}/mouse.js)
file(CONFIGURE OUTPUT page_files.h CONTENT "${page_files}")
target_include_directories(tarsia_command_parts SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

# Without one of these libraries, as in most cross builds, the command still builds, and says what
# it lacks when it is given such a file.
function(use_if_found target definition purpose package)
  if(TARGET ${target})
    target_link_libraries(tarsia_command_parts PUBLIC ${target})
    target_compile_definitions(tarsia_command_parts PUBLIC ${definition})
  else()
    message(NOTICE "tarsia will not read ${purpose}: install ${package} and configure again")
  endif()
endfunction()

find_package(JPEG QUIET)
use_if_found(JPEG::JPEG HAVE_LIBJPEG "JPEG images" libjpeg-dev)

find_package(PNG QUIET)
use_if_found(PNG::PNG HAVE_LIBPNG "PNG images" libpng-dev)

find_package(ZLIB QUIET)
use_if_found(ZLIB::ZLIB HAVE_ZLIB "gzipped training data" zlib1g-dev)

# sound.c loads this one when it needs it.
import_library(sndfile sndfile.h)
if(TARGET libsndfile)
  add_library(sndfile_on_demand INTERFACE)
  target_include_directories(sndfile_on_demand SYSTEM INTERFACE ${sndfile_include_folder})
  target_link_libraries(sndfile_on_demand INTERFACE ${CMAKE_DL_LIBS})
endif()
use_if_found(sndfile_on_demand HAVE_LIBSNDFILE "WAV files" libsndfile1-dev)

import_library(samplerate samplerate.h)
use_if_found(libsamplerate HAVE_LIBSAMPLERATE "WAV files that need resampling" libsamplerate0-dev)

use_if_found(libzip HAVE_LIBZIP "labels packed in models" libzip-dev)
if(TARGET libzip)
  file(REAL_PATH ${zip_library} zip_file)
  if(zip_file MATCHES "libzip[.]so[.][0-9]+")
    target_sources(tarsia_command PRIVATE data/zip_on_demand.c)
    target_compile_definitions(tarsia_command PRIVATE LIBZIP_NAME="${CMAKE_MATCH_0}")
    target_link_libraries(tarsia_command PRIVATE ${CMAKE_DL_LIBS})
    target_link_options(tarsia_command PRIVATE -Wl,--as-needed)
  endif()
endif()

use_if_found(libcjson HAVE_CJSON "planning problems in JSON" libcjson-dev)
if(TARGET libcjson)
  target_sources(tarsia_command_parts PRIVATE ${json_sources})
endif()

install(TARGETS tarsia_command)
include(${PROJECT_SOURCE_DIR}/cmake/describe.cmake)
