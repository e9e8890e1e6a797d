"""``foldwise audit``."""

from foldwise.cli import terminal
from foldwise.cli.options import DEFAULT_READING, NO_STRATEGY, File, Reading, StrategyOptions


def audit(
    file: File,
    *,
    json: bool = False,
    runs: int | None = None,
    seed: int = 0,
    strategy_options: StrategyOptions = NO_STRATEGY,
    reading: Reading = DEFAULT_READING,
) -> int:
    """Check a strategy for look-ahead and other leaks. Exits with status 1 if it finds one.

    Parameters
    ----------
    file
        Prices. - is standard input.
    json
        Print the findings as JSON.
    runs
        About how often the strategy may be called. More runs find rarer leaks.
    seed
        For the other futures that the strategy is shown.
    """
    from foldwise import leakage
    from foldwise.cli.inputs import strategy_arguments
    from foldwise.results import versioned
    from foldwise.wording import bullets

    with terminal.working():
        arguments = strategy_arguments(file, reading, strategy_options)
        result = leakage.audit(**arguments, runs=runs, rng=seed)
    if json:
        terminal.show_json(versioned(result.to_dict()))
    else:
        lines = map(terminal.with_flags, [*map(str, result.findings), *result.notes])
        clean = "A leak could not be ruled out." if result.doubts else "No leak was found."
        headline = "The strategy leaks." if result.leaks else clean
        terminal.show(headline, *bullets(lines, terminal.width()))
    return int(result.leaks)
