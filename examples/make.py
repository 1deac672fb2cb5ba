"""Write the example tables. Both are simulated: no real prompt, model or part is behind them."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

FOLDER = Path(__file__).parent


def prompts() -> pd.DataFrame:
    """Whether each of 60 prompts answered each of 400 questions correctly."""
    rng = np.random.default_rng(1)
    difficulty = rng.normal(0, 1.8, size=(400, 1))
    skill = rng.normal(0.6, 0.9, size=60)
    correct = rng.random((400, 60)) < expit(skill - difficulty)
    questions = pd.Index([f"q{number:03}" for number in range(1, 401)], name="question")
    names = [f"prompt_{number:02}" for number in range(1, 61)]
    return pd.DataFrame(correct.astype(int), questions, names)


def parts() -> pd.DataFrame:
    """Measurements of 1,500 machined parts, and whether each passed inspection."""
    rng = np.random.default_rng(2)
    n = 1500
    noise = rng.normal(size=(n, 4))
    alloy = rng.choice(["brass", "steel", "titanium"], n)
    strain = noise @ [2.5, -2.0, 3.5, 0.5] + 1.5 * (alloy == "brass") - 1.5
    measured = (noise * [0.05, 0.02, 0.3, 4] + [40, 8, 1.6, 60]).round(3)
    columns = ["length_mm", "bore_mm", "roughness_um", "temperature_c"]
    ids = pd.Index([f"P{number:04}" for number in range(1, n + 1)], name="part_id")
    label = np.where(rng.random(n) < expit(strain), "fail", "pass")
    return pd.DataFrame(measured, ids, columns).assign(alloy=alloy, label=label)


if __name__ == "__main__":
    prompts().to_csv(FOLDER / "prompts.csv")
    parts().to_csv(FOLDER / "parts.csv")
