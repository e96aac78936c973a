"""Generated samples for the sequence models. They describe no real people."""

import numpy as np
import pandas as pd

from evoflock.search.seeds import stream


def clinic_cases(months: int = 360) -> pd.DataFrame:
    """Monthly counts with a yearly wave, and outbreaks that burn out the faster the larger they are."""
    random, excess = stream("clinic_cases"), [0.0, 0.0]
    for shock in random.normal(0, 0.15, months):
        excess.append(1 - 1.4 * abs(excess[-1]) + 0.2 * excess[-2] + shock)
    level = 200 + 60 * np.cos(np.arange(months) * np.pi / 6) + 50 * np.array(excess[2:])
    dates = pd.date_range("1990-01-01", periods=months, freq="MS")
    return pd.DataFrame({"date": dates.strftime("%Y-%m-%d"), "cases": level.round().astype(int)})


def diagnoses(patients: int = 1500) -> pd.DataFrame:
    """Visits with codes from one of 8 families. A patient stays in a family, or moves on to the next."""
    random, rows = stream("diagnoses"), []
    for patient in range(patients):
        family = random.integers(8)
        for visit in range(1, 2 + min(6, random.geometric(0.4))):
            codes = [f"{family:03}.{min(9, kind)}0" for kind in random.geometric(0.35, 2)]
            codes.append(f"V{random.integers(40):02}")
            rows += [(f"P{patient:04}", visit, code) for code in dict.fromkeys(codes)]
            family = (family + (random.random() < 0.35)) % 8
    return pd.DataFrame(rows, columns=["patient", "visit", "code"])
