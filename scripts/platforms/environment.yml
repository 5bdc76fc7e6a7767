# The compilers for other platforms.
name: hekla-platforms
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Clang, LLD and libc++, with the headers of Windows and macOS.
  - zig 0.15.*
  - gxx_linux-aarch64 14.*
  - sysroot_linux-aarch64 2.28.*
  # For protoc, which must be of the same release as the library's source in Debian.
  - libprotobuf 3.21.12
