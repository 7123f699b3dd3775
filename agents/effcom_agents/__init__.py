"""Teams for effcom's games: codes, planners and learners."""
