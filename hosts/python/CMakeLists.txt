# This folder also builds alone, against an installed Hekla: that is how one build serves several Pythons.
cmake_minimum_required(VERSION 3.25)
if(NOT TARGET hekla::hekla)
  project(hekla_python LANGUAGES CXX)
  find_package(hekla REQUIRED CONFIG)
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind REQUIRED CONFIG)
# Debian keeps a part of Python's headers beside their folder, where a compiler with its own sysroot does not look.
list(GET Python_INCLUDE_DIRS 0 python_headers)
add_compile_options("-idirafter${python_headers}/..")

nanobind_add_module(hekla_python STABLE_ABI NB_SUPPRESS_WARNINGS arrays.cpp generator.cpp module.cpp)
set_target_properties(hekla_python PROPERTIES UNITY_BUILD ON)
get_target_property(nanobind_library hekla_python LINK_LIBRARIES)
list(FILTER nanobind_library INCLUDE REGEX "^nanobind")
target_compile_options(${nanobind_library} PRIVATE -w)
target_include_directories(hekla_python PRIVATE ../..)
target_link_libraries(hekla_python PRIVATE hekla::hekla hekla::onnx)

# In the build's folder, a package of links.
set(package "${PROJECT_BINARY_DIR}/python/hekla")
set_target_properties(hekla_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY "${package}")
file(GLOB modules CONFIGURE_DEPENDS hekla/*.py hekla/*.pyi hekla/py.typed)
add_custom_target(hekla_package ALL
  COMMAND ${CMAKE_COMMAND} -E make_directory "${package}"
  COMMAND ln -sf ${modules} $<TARGET_FILE:hekla::command> $<TARGET_FILE:hekla::onnxruntime> "${package}")
add_dependencies(hekla_package hekla_python)

# In a wheel, copies of the binaries with all that they load.
install(CODE "execute_process(
  COMMAND \"${Python_EXECUTABLE}\" -m scripts.vendor \"\${CMAKE_INSTALL_PREFIX}/hekla\" \"$<TARGET_FILE:hekla_python>\"
          \"$<TARGET_FILE:hekla::command>\" \"$<TARGET_FILE:hekla::onnxruntime>\"
  WORKING_DIRECTORY \"${CMAKE_CURRENT_SOURCE_DIR}/../..\" COMMAND_ERROR_IS_FATAL ANY)" COMPONENT wheel EXCLUDE_FROM_ALL)
