"""An Optuna study that runs on our loop and our workers."""
