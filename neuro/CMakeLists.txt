plait_module(neuro plait::patterns)
