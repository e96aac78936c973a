"""The one loop of ask, dispatch and tell, and the schedules and islands that use it."""
