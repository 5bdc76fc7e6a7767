name: hekla-zoo
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python 3.11.*
  - numpy
  - onnx
  - onnxruntime * *cpu*
  - huggingface_hub
  # The publishers' export tools. Later releases of PyTorch need a newer onnxscript than conda-forge has.
  - pytorch 2.10.* cpu*
  - onnxscript
  - timm
  - transformers 5.*
