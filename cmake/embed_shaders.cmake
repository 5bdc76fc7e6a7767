# Writes every file in SHADERS into OUTPUT as rows of {name, text}, for backend/execution/shader_library.cpp.
file(GLOB files RELATIVE "${SHADERS}" "${SHADERS}/*.comp" "${SHADERS}/*.vert" "${SHADERS}/*.frag" "${SHADERS}/*.glsl")
set(rows "")
foreach(name IN LISTS files)
  file(READ "${SHADERS}/${name}" text)
  string(APPEND rows "{\"${name}\", R\"hekla_glsl(${text})hekla_glsl\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "${rows}")
