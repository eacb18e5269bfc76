# Each layer uses only those before it.
foreach(layer core config ops distributed data weights optim checkpoint train report app)
  add_subdirectory(${layer})
endforeach()
