# A project of its own, which uses an installed Tarsia as yours would.

cmake_minimum_required(VERSION 3.21)
project(examples LANGUAGES C)

find_package(Tarsia 0.1 REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)

foreach(name classify train static_buffer)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE Tarsia::static)
endforeach()

foreach(name photo stream custom_operator planner)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE Tarsia::shared)
endforeach()

target_link_libraries(classify PRIVATE PNG::PNG)
target_link_libraries(photo PRIVATE JPEG::JPEG)
target_link_libraries(custom_operator PRIVATE m)
