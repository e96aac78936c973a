"""Ways to propose candidates. A new one is a file here and a line in this registry."""

from evoflock.search.registry import Listing, Registry

STRATEGIES = Registry(
    "strategy",
    {
        "surrogate": Listing(
            "evoflock.strategies.surrogate.strategy:Surrogate", "a quick batch Gaussian process, for hyperparameters"
        ),
        "portfolio": Listing(
            "evoflock.strategies.portfolio.strategy:Portfolio", "descents and model-assisted CMA-ES, for vectors"
        ),
        "separable": Listing(
            "evoflock.strategies.separable:Separable", "an evolution strategy for thousands of numbers, such as weights"
        ),
        "tpe": Listing("evoflock.strategies.samplers.tpe:TPE", "Optuna's tree-structured Parzen estimator"),
        "gp": Listing(
            "evoflock.strategies.samplers.bayesian:GP", "Optuna's Gaussian process, for few and costly trials"
        ),
        "nsga2": Listing("evoflock.strategies.samplers.sampled:NSGA2", "Optuna's NSGA-II, for several objectives"),
        "ga": Listing("evoflock.strategies.genetic.ga:GA", "genetic algorithm with roulette selection and fixed rates"),
        "aga": Listing("evoflock.strategies.genetic.aga:AGA", "genetic algorithm whose rates adapt to each individual"),
        "iga": Listing(
            "evoflock.strategies.genetic.iga:IGA", "genetic algorithm with selection by thirds and adaptive rates"
        ),
        "de": Listing("evoflock.strategies.de:DE", "differential evolution"),
        "cma": Listing("evoflock.strategies.cma:CMA", "DEAP's CMA-ES, with bounds and restarts"),
        "restart": Listing("evoflock.strategies.restart:Restart", "local descents until the lowest minimum recurs"),
        "pbt": Listing("evoflock.strategies.stints.pbt:PBT", "population-based training, which finds a schedule"),
        "hyperband": Listing(
            "evoflock.strategies.stints.hyperband:Hyperband", "pauses trainings and promotes the best"
        ),
        "replay": Listing("evoflock.strategies.stints.replay:Replay", "one training along a given schedule"),
        "random": Listing("evoflock.strategies.random:Random", "uniform draws"),
        "grid": Listing("evoflock.strategies.grid:GridSearch", "every combination of evenly spread values"),
    },
    also=("auto",),
)
