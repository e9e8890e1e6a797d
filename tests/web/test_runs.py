"""Progress, cancelling, and staying responsive."""

import re
import threading

from foldwise.web import submission
from tests.web.serving import messy_prices, returns_csv

PERCENT = {"kind": "percent"}


def test_it_answers_during_a_run_and_cancelling_stops_the_work(tool, hold):
    file = tool.upload(returns_csv())
    run = tool.start(file, PERCENT)
    status = tool.wait(run, until=lambda status: status["tasks"])
    assert (status["tasks"][0]["name"], status["tasks"][0]["total"]) == ("Holding", 4)
    assert tool.get("/").status_code == 200
    assert tool.errors(tool.upload(messy_prices())) == {}
    assert tool.get(f"/runs/{run}/result.json").status_code == 404
    assert not hold.left.is_set()

    assert tool.post(f"/runs/{run}/cancel").json()["state"] == "cancelled"
    assert hold.left.wait(60)
    assert tool.get(f"/runs/{run}/result.json").status_code == 404


def test_a_new_run_replaces_one_that_is_deaf_but_never_works_beside_it(tool, monkeypatch):
    entered, released, validate = threading.Semaphore(0), threading.Event(), submission.validate

    def deaf(*args, **options):
        entered.release()
        released.wait(60)
        return validate(*args, **options)

    monkeypatch.setattr(submission, "validate", deaf)
    file = tool.upload(returns_csv("a"))
    first = tool.start(file, PERCENT)
    assert entered.acquire(timeout=60)
    second = tool.start(file, PERCENT)
    assert "another tab" in tool.wait(first)["message"]
    waiting = tool.wait(second, until=lambda status: status["tasks"])
    assert waiting["tasks"][0]["name"].startswith("Waiting")
    assert not entered.acquire(blocking=False)

    released.set()
    assert tool.wait(second)["state"] == "done"
    assert tool.post(f"/runs/{second}/cancel").json()["state"] == "done"
    assert tool.wait(first)["state"] == "cancelled"


def test_a_crash_is_reported_and_does_not_block_the_next_run(tool, monkeypatch, capsys):
    monkeypatch.setattr(submission, "validate", lambda *args, **options: 1 / 0)
    file = tool.upload(returns_csv())
    for _ in range(2):
        assert "ZeroDivisionError" in tool.wait(tool.start(file, PERCENT))["errors"]["run"]
    assert "Traceback" in capsys.readouterr().err


def test_configurations_of_earlier_runs_on_a_file_are_offered_as_trials(tool, hold):
    file, grid = tool.upload(messy_prices()), {"ma_cross.fast": "5, 10", "ma_cross.slow": "50, 60"}
    tool.post(f"/runs/{tool.start(file, grid)}/cancel")

    def offered(changes):
        tally = tool.ask("check", file, {**grid, **changes})["parts"]["tally"]
        return [int(count) for count in re.findall(r'data-trials="(\d+)"', tally)]

    assert offered({}) == offered({"cost_bps": "20", "ma_cross.long_only": "false"}) == []
    assert offered({"ma_cross.slow": "50, 60, 70"}) == []
    assert offered({"ma_cross.slow": "50"}) == [4]
    assert offered({"ma_cross.slow": "60, 70"}) == [6]
    assert offered({"delay": "1"}) == offered({"ma_cross.long_only": "true"}) == [8]
    assert offered({"delay": "1", "n_trials": "8"}) == []
