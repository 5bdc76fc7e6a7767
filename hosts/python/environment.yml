# The oldest Python of the stable ABI, for which `./dev wheel` builds its second wheel.
name: hekla-stable-abi
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python 3.12.*
  - pip
