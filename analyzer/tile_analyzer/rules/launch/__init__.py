"""The rules that judge a launch, a module for each."""

LAUNCH_RULES = ()
