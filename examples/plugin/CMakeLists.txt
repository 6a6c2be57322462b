# A project of its own, which needs only the headers of an installed Tarsia.

cmake_minimum_required(VERSION 3.21)
project(example_plugin LANGUAGES C)

find_package(tarsia 0.1 REQUIRED)

add_library(tarsia-example MODULE plugin.c)
set_target_properties(tarsia-example PROPERTIES C_STANDARD 11 C_VISIBILITY_PRESET hidden)
target_link_libraries(tarsia-example PRIVATE tarsia::headers m)
