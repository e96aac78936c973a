"""What users call. It assembles the other packages, and the command line calls it too."""
