"""Ray Tune on a trivial objective: random search, actors reused, and no loggers or checkpoints to slow it."""

import logging
import os
import shutil
import time

from evoflock.cluster import quiet


def tune_rate(trials, workers):
    """Trials a second from the first result to the last, and the seconds until the first."""
    folder, began = quiet.private_folder(), time.time()
    os.environ.update(quiet.environment(folder, quiet.write_token(folder / "token")) | quiet.LOOPBACK)
    os.environ.update(TUNE_DISABLE_AUTO_CALLBACK_LOGGERS="1", TUNE_MAX_PENDING_TRIALS_PG=str(2 * workers))
    import ray
    from ray import tune

    ray.init("local", num_cpus=workers, include_dashboard=False, logging_level=logging.ERROR, _temp_dir=str(folder))
    try:
        results = tune.Tuner(
            lambda config: {"score": config["x"] ** 2, "ended": time.time()},
            param_space={"x": tune.uniform(-1, 1)},
            tune_config=tune.TuneConfig(metric="score", mode="min", num_samples=trials, reuse_actors=True),
            run_config=tune.RunConfig(storage_path=str(folder / "results"), verbose=0),
        ).fit()
        ends = sorted(result.metrics["ended"] for result in results)
    finally:
        ray.shutdown()
        shutil.rmtree(folder, ignore_errors=True)
    return (trials - 1) / (ends[-1] - ends[0]), ends[0] - began
