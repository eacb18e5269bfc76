tactus_layer(app TORCH
  SOURCES assembly.cpp check_command.cpp checkpoint_command.cpp eval_command.cpp
          framework_components.cpp list_command.cpp part.cpp predict_command.cpp recipe.cpp
          recipe_difference.cpp recipe_source.cpp registry.cpp results.cpp train_command.cpp
  ALONE cli.cpp
  USES tactus_train
  HIDES CLI11::CLI11)
