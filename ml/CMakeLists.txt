plait_module(ml plait::patterns)
