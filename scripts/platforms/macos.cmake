set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_PROCESSOR arm64)
set(triple aarch64-macos.14.0)
include("${CMAKE_CURRENT_LIST_DIR}/zig.cmake")
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
# CMake asks for this tool, which only installing would run.
set(CMAKE_INSTALL_NAME_TOOL false)
