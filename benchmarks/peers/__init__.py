"""The same jobs in other libraries, written as their own docs advise."""
