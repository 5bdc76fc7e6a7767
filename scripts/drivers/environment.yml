# What it takes to build Mesa's DRM shim for Intel, which Debian does not package.
name: hekla-shims
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python 3.11.*
  - meson
  - mako
  - pyyaml
  - packaging
  - libdrm
  - pkg-config
