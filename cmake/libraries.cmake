# A shared library that exports only the public API.
function(hekla_add_shared_library name)
  add_library(${name} SHARED ${ARGN})
  if(LINUX)
    set(exports "${PROJECT_SOURCE_DIR}/cmake/exports.map")
    set_target_properties(${name} PROPERTIES LINK_DEPENDS "${exports}")
    # It is never unloaded, since its threads and a signal handler stay.
    target_link_options(${name} PRIVATE "LINKER:--version-script=${exports}" LINKER:--gc-sections LINKER:--as-needed
                        LINKER:--no-undefined LINKER:-z,nodelete)
  endif()
endfunction()
