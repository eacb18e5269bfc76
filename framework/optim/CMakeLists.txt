tactus_layer(optim TORCH
  SOURCES adamw.cpp gradients.cpp linear_schedule.cpp parameter_groups.cpp
  USES tactus_config
  HIDES tactus_ops)
