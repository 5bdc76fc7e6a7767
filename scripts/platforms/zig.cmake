# Zig's Clang, LLD and libc++ for `triple`.
set(zig "${CMAKE_CURRENT_LIST_DIR}/../../.env/platforms/bin/zig")
set(CMAKE_C_COMPILER "${zig}" cc -target ${triple})
set(CMAKE_CXX_COMPILER "${zig}" c++ -target ${triple})
foreach(language C CXX)
  # Zig would sanitize whatever it does not optimize.
  set(CMAKE_${language}_FLAGS_INIT "-g0 -fno-sanitize=undefined")
  set(CMAKE_${language}_ARCHIVE_CREATE "\"${zig}\" ar qcs <TARGET> <OBJECTS>")
  set(CMAKE_${language}_ARCHIVE_APPEND "\"${zig}\" ar qs <TARGET> <OBJECTS>")
  set(CMAKE_${language}_ARCHIVE_FINISH "")
endforeach()
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
