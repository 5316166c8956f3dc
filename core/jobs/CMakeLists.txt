plait_module(jobs plait::comm)
