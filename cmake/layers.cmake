# A static library of one folder, which may include from the given layers and from those below them.
function(hekla_add_layer target folder)
  hekla_sources(sources "${PROJECT_SOURCE_DIR}/${folder}")
  add_library(${target} STATIC ${sources})
  hekla_unite(${target})
  target_link_libraries(${target} PRIVATE hekla_internal ${ARGN})

  set(visible ${folder})
  foreach(lower IN LISTS ARGN)
    get_target_property(folders ${lower} HEKLA_VISIBLE)
    list(APPEND visible ${folders})
  endforeach()
  set_target_properties(${target} PROPERTIES HEKLA_VISIBLE "${visible}")
  set_property(GLOBAL APPEND PROPERTY HEKLA_LAYERS ${target})
endfunction()

# All layers include by their path from the root, so the compiler cannot tell a wrong include. This makes one fail the build.
function(hekla_check_layers)
  get_property(layers GLOBAL PROPERTY HEKLA_LAYERS)
  foreach(layer IN LISTS layers)
    get_target_property(visible ${layer} HEKLA_VISIBLE)
    list(GET visible 0 folder)
    list(JOIN visible "|" visible)
    file(GLOB_RECURSE files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${folder}/*pp")
    set(script "${PROJECT_SOURCE_DIR}/cmake/check_includes.cmake")
    add_custom_command(
      OUTPUT "${generated}/${layer}.checked"
      COMMAND ${CMAKE_COMMAND} "-DFOLDER=${PROJECT_SOURCE_DIR}/${folder}" "-DVISIBLE=${visible}" -P "${script}"
      COMMAND ${CMAKE_COMMAND} -E touch "${generated}/${layer}.checked"
      DEPENDS ${files} "${script}"
      VERBATIM)
    add_custom_target(${layer}_includes DEPENDS "${generated}/${layer}.checked")
    add_dependencies(${layer} ${layer}_includes)
  endforeach()
endfunction()
