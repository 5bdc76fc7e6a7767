name: hekla
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Toolchain. The old sysroot lets the bundle run on glibc 2.28 and later.
  - gxx_linux-64 14.*
  - sysroot_linux-64 2.28.*
  - cmake >=3.25
  - ninja
  - ccache
  - mold
  - patchelf
  # Core library
  - libvulkan-loader 1.4.*
  - libvulkan-headers 1.4.*
  - vulkan-memory-allocator 3.3.*
  - glslang 16.*
  - spirv-tools
  - flatbuffers 25.*
  - eigen 5.*
  - xxhash
  - libboost-headers
  # Converter. Later releases of onnx no longer ship the operators' test data.
  - onnx 1.22.*
  - libprotobuf
  # Command
  - cli11 2.*
  - nlohmann_json 3.*
  - indicators 2.*
  - libzip 1.*
  - muparser 2.*
  - libpng 1.6.*
  - libjpeg-turbo 3.*
  - libexif
  # The headers for the execution provider
  - onnxruntime-cpp >=1.24 *cpu*
  # Only for development, from here on: a wheel's build from source reads no further.
  - python 3.11.*
  - pyelftools
  - nanobind 2.*
  - scikit-build-core
  - pip
  - wheel
  - pkg-config
  - compiler-rt 22.*
  # Tests, and a device for machines without a GPU
  - catch2 3.*
  - mesa-lavapipe 26.*
  - vulkan-validation-layers 1.4.*
  - numpy
  - onnxruntime * *cpu*
  - sympy  # Its optimizer imports this, and its 4-bit quantizer the next.
  - onnx-ir
  - huggingface_hub
  - tokenizers <1
  - pillow
  - pytest
  - pytest-xdist
  - filelock
  - gguf
  - safetensors
  - openai
  # With tokenizers and huggingface_hub, the Python package's extra `text`
  - jinja2
  - fastapi-core
  - uvicorn
  # Lint. From release 22 clang-tidy skips system headers, which makes it three times as fast; it needs clang's own.
  - clang-format 22.*
  - clang-tools 22.*
  - clang-22
  - ruff
  - mypy
