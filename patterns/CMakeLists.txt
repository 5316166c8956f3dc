plait_module(patterns plait::core)
