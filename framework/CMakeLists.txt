# Each layer uses only those before it.
foreach(layer core config formats readers tokenizers ops distributed data nn weights optim
              checkpoint pretrained train tasks report app)
  add_subdirectory(${layer})
endforeach()
