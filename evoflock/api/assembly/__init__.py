"""From a spec to a checked plan, before any work is done or any file is written."""
