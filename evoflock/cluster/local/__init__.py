"""Workers that are plain processes of this machine, and start far sooner than Ray does."""
