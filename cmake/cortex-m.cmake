# Toolchain file: Debian's gcc-arm-none-eabi and newlib, for a Cortex-M with no operating system.

set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_SYSTEM_PROCESSOR cortex-m)
set(CMAKE_C_COMPILER arm-none-eabi-gcc)

set(TARSIA_CORE_FLAGS "-mcpu=cortex-m4 -mfloat-abi=hard" CACHE STRING "The core and its floats")
set(CMAKE_C_FLAGS_INIT "-mthumb ${TARSIA_CORE_FLAGS} --specs=nano.specs")

# A program cannot be linked without a board's start-up code.
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
