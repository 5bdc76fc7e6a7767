name: hekla-zoo
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python 3.11.*
  - pip
  - numpy
  - onnx
  - onnxruntime * *cpu*
  - huggingface_hub
  # Photographs and drawn text.
  - scikit-image
  - pillow
  # The publishers' export tools. Later releases of PyTorch need a newer onnxscript than conda-forge has.
  - pytorch 2.10.* cpu*
  - torchvision
  - onnxscript
  - timm
  - diffusers
  - transformers 5.*
  # What Optimum and Ultralytics need besides. They themselves come from PyPI, on first use.
  - requests
  - psutil
  - matplotlib-base
