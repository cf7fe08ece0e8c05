# The dependencies from conda-forge. ./dev installs them in .cache/conda where it cannot use apt.
name: tilery
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx
  - cmake
  - make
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
  - pcre2
  - onednn
  - openblas
  - libxsmm=1.17  # Later builds need a newer glibc than Debian 12 has.
