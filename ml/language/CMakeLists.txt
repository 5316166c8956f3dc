plait_strand(language NEEDS plait::patterns plait::jobs FILES_NEED plait::io)
