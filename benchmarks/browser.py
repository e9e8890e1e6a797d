"""The browser tool's requests, from upload to report, beside the same calls in Python."""

import io
import json
import operator
from functools import partial

import foldwise as fw
from benchmarks.harness import Case, Peer, returns_table
from foldwise import report, sample
from tests.web.serving import serving

COLUMNS = {"small": 30, "usual": 1_000, "large": 9_000}
"""``large`` is as near to ten times ``usual`` as the tool's limits allow."""


def cases(size, rng):
    if size not in COLUMNS:
        return
    n_columns = COLUMNS[size]
    with serving() as tool:
        yield from _returns(tool, _parquet(returns_table(rng, 5_000, n_columns)), n_columns)
        yield from _prices(tool, n_columns)


def _returns(tool, content, n_columns):
    def in_python():
        return _reported(fw.read_returns(io.BytesIO(content)))

    shape = f"5,000 x {n_columns:,}"
    yield Case("browser: upload and read", shape, lambda: tool.ask("read", tool.upload(content)))
    file = tool.upload(content)
    yield Case("browser: redraw the folds", shape, partial(tool.errors, file), most_seconds=0.25)
    peer = Peer("Python", in_python, operator.eq)
    yield Case("browser: run on returns", shape, partial(_run, tool, file), peer)


def _prices(tool, n_columns):
    def in_python():
        grid = {"fast": range(1, 31), "slow": range(31, last + 1)}
        return _reported(fw.sweep(sample.prices(), fw.strategies.ma_cross, grid))

    last = 30 + n_columns // 30
    form = {"ma_cross.fast": "1:30", "ma_cross.slow": f"31:{last}"}
    shape, file = f"sample x {30 * (last - 30):,}", tool.post("/sample").json()["file"]
    check = partial(tool.errors, file, form)
    yield Case("browser: redraw the folds", shape, check, most_seconds=0.25)
    peer = Peer("Python", in_python, operator.eq)
    yield Case("browser: run a strategy", shape, partial(_run, tool, file, form), peer)


def _parquet(table):
    # Rounded, as most exports are. Random doubles would not fit the upload limit.
    file = io.BytesIO()
    table.round(4).to_parquet(file)
    return file.getvalue()


def _run(tool, file, form=None):
    run = tool.finish(file, form)
    tool.get(f"/runs/{run}/report.html").raise_for_status()
    return tool.get(f"/runs/{run}/result.json").json()["forecast"]["mean"]


def _reported(trials):
    result = fw.validate(trials)
    report.render(result)
    return json.loads(json.dumps(result.to_dict()))["forecast"]["mean"]
