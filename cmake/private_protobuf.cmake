# Protocol Buffers' shared library has unique symbols, which would bind to those of any other version in the process, such
# as one inside PyTorch. So a library of Hekla's that holds the static one hides it, and otherwise loads a copy without them.
# Call this before anything else links `target` with Protocol Buffers, since the linker takes the first that it is given.
function(hekla_link_private_protobuf target)
  find_package(protobuf REQUIRED CONFIG)
  get_target_property(kind protobuf::libprotobuf-lite TYPE)
  if(kind STREQUAL STATIC_LIBRARY)
    return()
  endif()
  find_package(Python REQUIRED COMPONENTS Interpreter)
  find_program(PATCHELF patchelf REQUIRED)
  get_target_property(original protobuf::libprotobuf-lite LOCATION)
  cmake_path(GET original FILENAME name)
  string(REPLACE ".so" "-hekla.so" name "${name}")
  set(copy "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${name}")
  set(script "${PROJECT_SOURCE_DIR}/scripts/private_library.py")
  add_custom_command(OUTPUT "${copy}" COMMAND Python::Interpreter "${script}" "${original}" "${copy}" --patchelf "${PATCHELF}"
                     DEPENDS "${script}" "${original}")
  add_custom_target(hekla_private_protobuf DEPENDS "${copy}")
  add_dependencies(${target} hekla_private_protobuf)
  # Given only a path that does not exist yet, CMake would have the linker search for it.
  add_library(hekla::protobuf SHARED IMPORTED)
  set_target_properties(hekla::protobuf PROPERTIES IMPORTED_LOCATION "${copy}" IMPORTED_SONAME "${name}")
  target_link_libraries(${target} PRIVATE hekla::protobuf)
  install(FILES "${copy}" TYPE LIB)
endfunction()
