tactus_layer(callbacks TORCH
  SOURCES best_score.cpp checkpoint_saver.cpp metrics_log.cpp progress_log.cpp
  USES tactus_train)
