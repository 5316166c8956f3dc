plait_module(circuits plait::patterns)
