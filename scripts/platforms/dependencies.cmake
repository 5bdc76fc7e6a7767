# Included after Hekla's `project`. It adds the sources in HEKLA_SOURCES as static libraries, which `find_package` then finds.
include(ExternalProject)
include(FetchContent)

block(SCOPE_FOR VARIABLES)
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
  set(CMAKE_POLICY_DEFAULT_CMP0063 NEW)
  set(CMAKE_POLICY_VERSION_MINIMUM 3.10)
  set(CMAKE_COMPILE_WARNING_AS_ERROR OFF)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
  set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
  set(CMAKE_CXX_STANDARD 20)
  # Hekla's exceptions pass through the decoders' frames.
  string(APPEND CMAKE_C_FLAGS " -fexceptions -ffunction-sections -w")
  string(APPEND CMAKE_CXX_FLAGS " -ffunction-sections -w")
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG")

  foreach(option
          BUILD_SHARED_LIBS SPIRV_WERROR
          ENABLE_OPT ENABLE_HLSL ENABLE_GLSLANG_BINARIES ENABLE_SPVREMAPPER BUILD_EXTERNAL
          protobuf_BUILD_TESTS protobuf_BUILD_PROTOC_BINARIES protobuf_WITH_ZLIB protobuf_INSTALL
          ENABLE_COMMONCRYPTO ENABLE_GNUTLS ENABLE_MBEDTLS ENABLE_OPENSSL ENABLE_WINDOWS_CRYPTO ENABLE_BZIP2 ENABLE_LZMA
          ENABLE_ZSTD BUILD_TOOLS BUILD_REGRESS BUILD_OSSFUZZ BUILD_EXAMPLES BUILD_DOC LIBZIP_DO_INSTALL
          ENABLE_SAMPLES ENABLE_OPENMP)
    set(${option} OFF CACHE BOOL "" FORCE)
  endforeach()
  set(SPIRV_SKIP_EXECUTABLES ON)
  set(SKIP_SPIRV_TOOLS_INSTALL ON)

  # Further arguments go to FetchContent.
  macro(provide package folder)
    FetchContent_Declare(${package} SOURCE_DIR "${HEKLA_SOURCES}/${folder}" OVERRIDE_FIND_PACKAGE EXCLUDE_FROM_ALL SYSTEM ${ARGN})
    FetchContent_MakeAvailable(${package})
  endmacro()

  # For C libraries whose own builds run the host's tools.
  function(add_c_library name folder)
    list(TRANSFORM ARGN PREPEND "${HEKLA_SOURCES}/${folder}/")
    file(GLOB sources ${ARGN})
    list(FILTER sources EXCLUDE REGEX "/(pngtest|gz[a-z]*)\\.c$")
    add_library(${name} STATIC EXCLUDE_FROM_ALL ${sources})
    file(MAKE_DIRECTORY "${CMAKE_BINARY_DIR}/${name}-headers")
    target_include_directories(${name} SYSTEM PUBLIC "${HEKLA_SOURCES}/${folder}" "${CMAKE_BINARY_DIR}/${name}-headers")
    target_compile_options(${name} PRIVATE -fexceptions -w)
  endfunction()

  provide(SPIRV-Headers spirv-headers)
  set(SPIRV-Headers_SOURCE_DIR "${HEKLA_SOURCES}/spirv-headers")
  provide(SPIRV-Tools spirv-tools)
  provide(SPIRV-Tools-opt spirv-tools SOURCE_SUBDIR none)
  target_precompile_headers(SPIRV-Tools-opt PRIVATE "${HEKLA_SOURCES}/spirv-tools/source/opt/pch_source_opt.h")
  target_precompile_headers(SPIRV-Tools-static PRIVATE "${HEKLA_SOURCES}/spirv-tools/source/pch_source.h")

  provide(glslang glslang)
  # These, as glslang 16 installs them.
  file(COPY "${HEKLA_SOURCES}/glslang/SPIRV/GlslangToSpv.h" "${HEKLA_SOURCES}/glslang/SPIRV/Logger.h"
            "${HEKLA_SOURCES}/spirv-headers/include/spirv/unified1/spirv.hpp11"
       DESTINATION "${CMAKE_BINARY_DIR}/glslang-headers/glslang/SPIRV")
  target_include_directories(glslang INTERFACE "$<BUILD_INTERFACE:${CMAKE_BINARY_DIR}/glslang-headers>")

  provide(protobuf protobuf)
  provide(muparser muparser)

  add_c_library(zlib zlib *.c)
  provide(ZLIB zlib SOURCE_SUBDIR none)
  add_library(ZLIB::ZLIB INTERFACE IMPORTED GLOBAL)
  target_link_libraries(ZLIB::ZLIB INTERFACE zlib)
  provide(libzip libzip)

  add_c_library(png libpng1.6 png*.c)
  configure_file("${HEKLA_SOURCES}/libpng1.6/scripts/pnglibconf.h.prebuilt" png-headers/pnglibconf.h COPYONLY)
  target_compile_definitions(png PRIVATE PNG_ARM_NEON_OPT=0)
  target_link_libraries(png PRIVATE zlib)
  set(PNG_INCLUDE_DIR "${HEKLA_SOURCES}/libpng1.6" CACHE PATH "")
  set(PNG_LIBRARY png CACHE STRING "")

  add_c_library(exif libexif libexif/*.c libexif/*/*.c)
  file(CONFIGURE OUTPUT exif-headers/config.h CONTENT "#define GETTEXT_PACKAGE \"libexif\"\n")
  file(CONFIGURE OUTPUT exif-headers/libexif/_stdint.h CONTENT "#include <stdint.h>\n")
  set(EXIF_INCLUDE_DIR "${HEKLA_SOURCES}/libexif" CACHE PATH "")
  set(EXIF_LIBRARY exif CACHE STRING "")

  # It cannot be a subdirectory.
  set(jpeg "${CMAKE_BINARY_DIR}/jpeg")
  ExternalProject_Add(jpeg_build SOURCE_DIR "${HEKLA_SOURCES}/libjpeg-turbo" BINARY_DIR "${jpeg}" EXCLUDE_FROM_ALL ON
                      CMAKE_ARGS --toolchain "${CMAKE_TOOLCHAIN_FILE}" "-DCMAKE_C_FLAGS=${CMAKE_C_FLAGS}" "-DCMAKE_INSTALL_PREFIX=${jpeg}"
                                 -DCMAKE_POLICY_VERSION_MINIMUM=3.10 -DWITH_SIMD=OFF -DWITH_TURBOJPEG=OFF -DENABLE_SHARED=OFF
                      BUILD_COMMAND ${CMAKE_COMMAND} --build . --target jpeg-static BUILD_BYPRODUCTS "${jpeg}/libjpeg.a"
                      INSTALL_COMMAND "" LOG_CONFIGURE ON LOG_BUILD ON LOG_OUTPUT_ON_FAILURE ON)
  provide(JPEG libjpeg-turbo SOURCE_SUBDIR none)
  add_library(JPEG::JPEG STATIC IMPORTED GLOBAL)
  set_target_properties(JPEG::JPEG PROPERTIES IMPORTED_LOCATION "${jpeg}/libjpeg.a")
  target_include_directories(JPEG::JPEG INTERFACE "${HEKLA_SOURCES}/libjpeg-turbo" "${jpeg}")
  add_dependencies(JPEG::JPEG jpeg_build)

  set(CMAKE_UNITY_BUILD ON)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
  provide(Catch2 catch2)
endblock()
