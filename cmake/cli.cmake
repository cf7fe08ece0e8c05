# The tilery command. The library already has the target name `tilery`.

file(GLOB cli_sources CONFIGURE_DEPENDS runtime/cli/*.cpp)
if(cli_sources)
  find_package(CLI11 REQUIRED)
  add_executable(tilery_cli ${cli_sources})
  set_target_properties(tilery_cli PROPERTIES OUTPUT_NAME tilery)
  target_link_libraries(tilery_cli PRIVATE tilery tilery_internal CLI11::CLI11)
  tilery_unite_folders(tilery_cli)
endif()
