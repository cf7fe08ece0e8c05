# tilery::dsl, which is headers alone, and tilery::tilery.

include(GNUInstallDirs)

add_library(tilery_dsl INTERFACE)
add_library(tilery::dsl ALIAS tilery_dsl)
set_target_properties(tilery_dsl PROPERTIES EXPORT_NAME dsl)
target_compile_features(tilery_dsl INTERFACE cxx_std_20)
target_include_directories(
  tilery_dsl INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}> $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                       $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

find_package(Threads REQUIRED)
find_package(hwy REQUIRED)
find_package(spdlog REQUIRED)
find_package(nlohmann_json REQUIRED)
# These two are headers alone, and not every distribution gives them a CMake package.
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
if(TILERY_X86)
  find_path(XBYAK_INCLUDE_DIR xbyak/xbyak.h REQUIRED)
endif()

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} jit/*.cpp runtime/*.cpp)
list(FILTER library_sources EXCLUDE REGEX "^runtime/cli/")
if(NOT TILERY_X86)
  list(FILTER library_sources EXCLUDE REGEX "^jit/backends/x86/")
endif()

add_library(tilery ${library_sources})
add_library(tilery::tilery ALIAS tilery)
# Before 1.0, each minor version may change the binary interface.
set_target_properties(
  tilery PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                    POSITION_INDEPENDENT_CODE ON)
target_compile_options(tilery PRIVATE -fno-semantic-interposition)

# Workers run the library's code until the process ends, so dlclose must not unmap the file that holds it.
get_target_property(tilery_library_type tilery TYPE)
if(tilery_library_type STREQUAL STATIC_LIBRARY)
  target_link_options(tilery INTERFACE "$<$<NOT:$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>>:LINKER:-z,nodelete>")
else()
  target_link_options(tilery PRIVATE LINKER:-z,nodelete)
endif()

# The profiler's page, as a string literal.
set(profile_page_file ${PROJECT_SOURCE_DIR}/runtime/profile/page.html)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${profile_page_file})
file(READ ${profile_page_file} profile_page)
file(CONFIGURE OUTPUT generated/profile_page.inc CONTENT "R\"page(@profile_page@)page\"" @ONLY)
set_source_files_properties(runtime/profile/html_page.cpp PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/generated)

# The device profiles that ship, as a list of string literals.
file(GLOB profile_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/runtime/checked/profiles/*.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${profile_files})
set(device_profiles "")
foreach(profile_file IN LISTS profile_files)
  file(READ ${profile_file} device_profile)
  string(APPEND device_profiles "R\"profile(${device_profile})profile\",\n")
endforeach()
file(CONFIGURE OUTPUT generated/device_profiles.inc CONTENT "@device_profiles@" @ONLY)
set_source_files_properties(runtime/checked/device_profile.cpp PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/generated)

# What the project's own code sees beyond the public headers.
add_library(tilery_internal INTERFACE)
target_include_directories(tilery_internal SYSTEM INTERFACE ${DLPACK_INCLUDE_DIR})
target_link_libraries(tilery_internal INTERFACE hwy::hwy nlohmann_json::nlohmann_json)
if(TILERY_X86)
  target_compile_definitions(tilery_internal INTERFACE TILERY_X86=1)
  target_include_directories(tilery_internal SYSTEM INTERFACE ${XBYAK_INCLUDE_DIR})
endif()

target_link_libraries(
  tilery
  PUBLIC tilery_dsl Threads::Threads
  PRIVATE hwy::hwy hwy::hwy_contrib spdlog::spdlog ${CMAKE_DL_LIBS} $<BUILD_INTERFACE:tilery_internal>)

tilery_unite_folders(tilery)
if(TILERY_PCH AND NOT TILERY_UNITY)
  target_precompile_headers(tilery PRIVATE ${tilery_precompiled_headers})
endif()
