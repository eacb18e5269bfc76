tactus_layer(app TORCH
  SOURCES assembly.cpp check_command.cpp checkpoint_command.cpp convert_command.cpp
          data_components.cpp data_summary.cpp default_saver.cpp doctor_command.cpp eval_command.cpp
          evaluation_output.cpp examples.cpp framework_components.cpp generate_command.cpp
          idle_keys.cpp implied_data_types.cpp input_rows.cpp length_summary.cpp list_command.cpp
          model_choice.cpp model_needs.cpp output_guard.cpp part.cpp plan.cpp predict_command.cpp
          prediction_output.cpp prepare_command.cpp recipe.cpp recipe_defaults.cpp
          recipe_difference.cpp recipe_flaws.cpp recipe_source.cpp registry.cpp remote_start.cpp
          results.cpp row_predictor.cpp scored_file.cpp sweep_command.cpp sweep_grid.cpp
          sweep_plan.cpp sweep_ranking.cpp sweep_results.cpp teacher.cpp template_date.cpp
          tokenize_command.cpp train_command.cpp training_split.cpp vocabulary_check.cpp
  ALONE cli.cpp
  PUBLISHES cli.h registry.h
  USES tactus_tasks
  HIDES tactus_report $<BUILD_INTERFACE:CLI11::CLI11>)
set_target_properties(tactus_app PROPERTIES UNITY_BUILD_BATCH_SIZE 10)
