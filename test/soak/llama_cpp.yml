name: hekla-llama-cpp
channels:
  - conda-forge
  - nodefaults
dependencies:
  - llama.cpp * cpu*
