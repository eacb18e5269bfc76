# What the program reads or runs besides its libraries. The build folder has links in the places
# where an install has the files, so that installed_file() finds them in both.
function(tactus_link_in_build target name)
  cmake_path(GET name PARENT_PATH folder)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  file(CREATE_LINK ${target} ${PROJECT_BINARY_DIR}/${name} SYMBOLIC)
endfunction()

# The arguments after `name` go to install().
function(tactus_share folder name)
  tactus_link_in_build(${folder} share/tactus/${name})
  if(TACTUS_INSTALL)
    install(DIRECTORY ${folder}/ DESTINATION share/tactus/${name} ${ARGN})
  endif()
endfunction()

if(NOT TACTUS_ENGINE_ONLY)
  tactus_share(${PROJECT_SOURCE_DIR}/recipes recipes)
  tactus_share(${PROJECT_SOURCE_DIR}/share/templates templates)
  tactus_share(${PROJECT_SOURCE_DIR}/share/completions completions PATTERN load.* EXCLUDE)
  if(TACTUS_INSTALL)
    set(load ${PROJECT_SOURCE_DIR}/share/completions/load)
    install(FILES ${load}.bash DESTINATION share/bash-completion/completions RENAME tactus)
    install(FILES ${load}.zsh DESTINATION share/zsh/site-functions RENAME _tactus)
    install(FILES ${load}.fish DESTINATION share/fish/vendor_completions.d RENAME tactus.fish)
  endif()
  # The bundled recipes pretrain on it, since whoever builds Tactus has it.
  tactus_share(${CMAKE_ROOT}/Help cmake-manual FILES_MATCHING PATTERN *.rst)

  # Only the launcher of the same MPI is sure to start it.
  if(MPIEXEC_EXECUTABLE)
    tactus_link_in_build(${MPIEXEC_EXECUTABLE} libexec/tactus/mpiexec)
    if(TACTUS_INSTALL)
      install(FILES ${PROJECT_BINARY_DIR}/libexec/tactus/mpiexec DESTINATION libexec/tactus)
    endif()
  endif()
endif()
