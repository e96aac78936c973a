"""Ways to propose candidates. A new one is a file here and a line in this registry."""

from evoflock.search.registry import Entry, Registry

STRATEGIES = Registry(
    "strategy",
    {
        "tpe": Entry("evoflock.strategies.tpe:TPE", "Optuna's tree-structured Parzen estimator"),
        "gp": Entry("evoflock.strategies.bayesian:GP", "Optuna's Gaussian process, for few and costly trials"),
        "nsga2": Entry("evoflock.strategies.sampled:NSGA2", "Optuna's NSGA-II, for several objectives"),
        "ga": Entry("evoflock.strategies.ga:GA", "genetic algorithm with roulette selection and fixed rates"),
        "aga": Entry("evoflock.strategies.aga:AGA", "genetic algorithm whose rates adapt to each individual"),
        "iga": Entry("evoflock.strategies.iga:IGA", "genetic algorithm with selection by thirds and adaptive rates"),
        "de": Entry("evoflock.strategies.de:DE", "differential evolution"),
        "cma": Entry("evoflock.strategies.cma:CMA", "DEAP's CMA-ES, with bounds and restarts"),
        "restart": Entry("evoflock.strategies.restart:Restart", "local descents until the lowest minimum recurs"),
        "random": Entry("evoflock.strategies.random:Random", "uniform draws"),
        "grid": Entry("evoflock.strategies.grid:Grid", "every combination of evenly spread values"),
    },
)
