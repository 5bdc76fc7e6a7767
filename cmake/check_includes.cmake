# Fails if a file below FOLDER includes from a folder that is neither public nor in VISIBLE, a list with "|" between.
file(GLOB_RECURSE files "${FOLDER}/*pp")
foreach(file IN LISTS files)
  file(STRINGS "${file}" includes REGEX "^#include \"[^\"]*/")
  list(FILTER includes EXCLUDE REGEX "\"(hekla|${VISIBLE})/")
  foreach(line IN LISTS includes)
    message(SEND_ERROR "${file} reaches above its layer: ${line}")
  endforeach()
endforeach()
