# Sets `variable` to the C++ sources below the given folders, without those of another operating system.
function(hekla_sources variable)
  list(TRANSFORM ARGN APPEND "/*.cpp")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  list(FILTER sources EXCLUDE REGEX "/backend/base/${other_system}/")
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# A unity build: the sources that match each regular expression are compiled as one, and so are the rest. Every unit
# spends two seconds on the standard library's templates, which is more than most sources take themselves.
function(hekla_unite target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP UNITY_BUILD_RELOCATABLE ON)
  get_target_property(sources ${target} SOURCES)
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP 0)
  set(unit 0)
  foreach(pattern IN LISTS ARGN)
    math(EXPR unit "${unit} + 1")
    set(matching ${sources})
    list(FILTER matching INCLUDE REGEX "/${pattern}[^/]*$")
    set_source_files_properties(${matching} PROPERTIES UNITY_GROUP ${unit})
  endforeach()
endfunction()
