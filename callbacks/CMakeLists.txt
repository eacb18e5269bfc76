set(names activation_monitor best_score checkpoint_saver csv_logger early_stopper eval_mode_holder
          generate line_logger mask_sampler memory_monitor metrics_log optimizer_monitor profiler
          progress_log speed_monitor tensorboard_logger threshold_stopper watched_metric)
list(TRANSFORM names APPEND .cpp OUTPUT_VARIABLE sources)
list(TRANSFORM names APPEND .h OUTPUT_VARIABLE headers)

tactus_layer(callbacks TORCH
  SOURCES ${sources} event_file.cpp
          mlflow_client.cpp mlflow_limits.cpp mlflow_logger.cpp mlflow_queue.cpp mlflow_run.cpp
          mlflow_sender.cpp
  PUBLISHES ${headers} mlflow_logger.h
  USES tactus_train
  HIDES tactus_storage tactus::crc32c tactus::curl utf8proc::utf8proc)
