"""The main job: a verdict on a table of trials, and the second opinions beside it."""
