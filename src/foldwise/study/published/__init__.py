"""Compare a fresh study with every result that the paper prints."""

import math
from decimal import Decimal

import pandas as pd

from foldwise.results import Result, nullable, to_plain
from foldwise.study.published.claim import Claim
from foldwise.study.published.tables import table_claims
from foldwise.study.published.text import text_claims
from foldwise.study.result import Study

AGREES, DIFFERS, PAPER_IS_OFF = "agrees", "differs", "paper is off"


class Check(Result):
    """Each printed result beside the computed one."""

    claims: pd.DataFrame
    """``where``, ``what``, ``printed``, ``computed``, ``status`` and, for a slip, a ``note``."""

    @property
    def reproduced(self) -> bool:
        """Whether nothing differs but what the paper's own numbers contradict."""
        return DIFFERS not in self.claims["status"].tolist()

    @property
    def exceptions(self) -> pd.DataFrame:
        """The claims that do not agree."""
        return self.claims[self.claims["status"] != AGREES]

    def to_dict(self) -> dict[str, object]:
        return {"reproduced": self.reproduced, "claims": to_plain(self.claims.to_dict("records"))}


def check(study: Study) -> Check:
    """Compare ``study`` with the paper's text and three tables, to the printed rounding."""
    rows = [_judged(claim, study) for claim in (*table_claims(), *text_claims())]
    claims = pd.DataFrame(rows)
    return Check(claims=claims.assign(computed=nullable(claims["computed"])))


def rounds_to(value: float, printed: str) -> bool:
    """Whether ``value`` could be printed so. An exact half may go either way.

    >>> rounds_to(0.4725, "47.3%"), rounds_to(2.05e-39, "2e-39"), rounds_to(0.2045, "0.21")
    (True, True, False)
    """
    if printed == "true":
        return value == 1
    shown = Decimal(printed.removesuffix("%")).scaleb(-2 if printed.endswith("%") else 0)
    last_digit = 10.0 ** int(shown.as_tuple().exponent)
    return abs(value - float(shown)) <= last_digit * (0.5 + 1e-9)


def _judged(claim: Claim, study: Study) -> dict[str, object]:
    try:
        computed = float(claim.compute(study))
    except (KeyError, TypeError, AttributeError, ValueError):
        # A smaller study, or another world's, lacks some of the paper's rows and cells.
        computed = math.nan
    status, note = AGREES if rounds_to(computed, claim.printed) else DIFFERS, ""
    if status == DIFFERS and claim.slip and rounds_to(computed, claim.slip.right):
        status, note = PAPER_IS_OFF, claim.slip.note
    described = {"where": claim.where, "what": claim.what, "printed": claim.printed}
    return {**described, "computed": computed, "status": status, "note": note}
