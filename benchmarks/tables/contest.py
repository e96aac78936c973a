"""One contestant on one split of a table, with its test error and CPU time."""

import resource
import tempfile
import time
import warnings

import evoflock as ef
from benchmarks.tables import sets
from benchmarks.tables.peers import PEERS
from evoflock.api.results.held_out import problem_again
from evoflock.models.finish.candidates import Contender, TrainedNetwork, trained_networks
from evoflock.models.finish.conclusion import blended

OURS, LONGER = "evoflock", "evoflock, three times the budget"


def _error(case, outputs):
    both_classes = outputs.repeat(2, axis=1) if case.kind == "binary" else outputs
    return case.error(case.test[sets.TARGET], both_classes)


def _networks_only(run, case):
    """What `training.ensemble = "networks"` ends with, without searching again."""
    problem = problem_again(run, {"data": case.train, "test_data": case.test})
    files = sorted((run.path / "trained").iterdir(), key=lambda file: int(file.stem))
    networks = [TrainedNetwork.from_bytes(int(file.stem), file.read_bytes()) for file in files]
    networks += trained_networks(problem, "search", [Contender(("untuned",), problem.model.untuned(problem.data))])
    blend = blended(problem, problem.valid_truth("search"), networks).blend
    return _error(case, blend.outputs(problem.data.raw(problem.data.test)))


def errors_of(result, case):
    metric = result["metric"]
    scores = {"error": result["test"], **result["baselines"]}
    return {name: 1 - each[metric] if case.kind == "binary" else each[metric] for name, each in scores.items()}


def _ours(case, longer):
    with tempfile.TemporaryDirectory() as folder:
        began = time.process_time()
        run = ef.run(data=sets.data_table(case), seed=case.seed, workers=1, device="cpu", out=folder, quiet=True)
        tables = {"data": case.train, "test_data": case.test}
        if longer:
            run = ef.resume(folder, budget=3 * run.result["evaluations"], quiet=True, **tables)
        predictions = run.model.predict(case.test) if case.kind == "regression" else run.model.predict_proba(case.test)
        found = errors_of(run.result, case) | {"seconds": time.process_time() - began}
        found["error"] = case.error(case.test[sets.TARGET], predictions.to_numpy())
        found["megabytes"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        found["untuned_interval"] = run.result["baseline_details"]["untuned"]["gain_interval"]
        return found if longer else found | {"networks": _networks_only(run, case)}


def measure(table, contestant, seed, seconds):
    """`seconds` are for a peer that tunes."""
    case = sets.load(table, seed)
    with warnings.catch_warnings(action="ignore"):
        if contestant in (OURS, LONGER):
            return _ours(case, contestant == LONGER)
        began = time.process_time()
        predictions = PEERS[contestant](case, seconds)
        return {"error": case.error(case.test[sets.TARGET], predictions), "seconds": time.process_time() - began}
