import numpy as np
import pandas as pd
import pytest

import rademacher as rd

HOSTILE = [
    "<script>document.title='ran'</script>",
    '"><img src=x onerror=alert(1)>',
    "{{ 7 * 7 }}",
    "\x1b[2J[red]cleared\r\nWith 99% confidence",
    r"$\notacommand{$ 50% _x^",
    "模型\u202egpj.exe",
    "=1+1",
    " @SUM(A1)",
    "＋1",
    "-2;=3",
    "long" * 200,
]


@pytest.fixture(scope="session")
def select_among():
    def select(names):
        rates = np.linspace(0.9, 0.5, len(names))
        passes = np.random.default_rng(0).random((200, len(names))) < rates
        return rd.select(scores=pd.DataFrame(passes, columns=names), draws=20)

    return select


@pytest.fixture(scope="session")
def hostile(select_among):
    """A selection among candidates whose names try to be more than text."""
    return select_among(HOSTILE)
