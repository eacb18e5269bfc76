# Each layer uses only those before it.
foreach(layer core config formats readers tokenizers ops distributed data weights optim checkpoint
              pretrained train report app)
  add_subdirectory(${layer})
endforeach()
