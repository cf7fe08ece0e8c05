# The dependencies from conda-forge. ./dev installs them in .cache/conda where it cannot use apt.
name: tilery
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx
  - cmake
  - ninja
  - pkg-config
  - python
  - libhwy
  - xbyak
  - nlohmann_json
  - spdlog
  - catch2
  - cli11
  - dlpack
  - libutf8proc
  - onednn
  - openblas
  - libxsmm
