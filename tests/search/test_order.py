"""Work runs side by side, and nothing depends on what finishes first."""

import random
import threading
import time

import pytest

from tests.support.provider import Reply
from tests.support.toy import Toy


def noisy_model(request):
    prompt, task = (message["content"] for message in request["messages"])
    luck = random.Random(f"{prompt} {task} {request['seed']}").random()
    return "yes" if luck < 0.3 + 0.4 * (f"handle {task.split()[0]}\n" in prompt) else "no"


def noisy(toy, provider, **sections):
    toy.calling(provider, "print(ask(input(), seed=int(os.environ['SGPO_SEED'])))")
    provider.answer = noisy_model
    return toy.set(search={"rounds": 30, "proposals": 3}, budget={"rollouts": 130}, **sections)


def essentials(summary):
    keys = ("verdict", "stopped_by", "incumbent", "validation", "test", "candidates")
    return [*(summary[key] for key in keys), summary["spent"]["rollouts"]]


@pytest.mark.parametrize("trouble", ["jostling", "an outage in a race"])
def test_a_noisy_run_ends_as_a_serial_undisturbed_one_does(toy, provider, tmp_path, trouble):
    serial = noisy(Toy(tmp_path / "serial"), provider, sandbox={"concurrency": 1}).run()
    assert "admitted" in [candidate["outcome"] for candidate in serial["candidates"]]
    noisy(toy, provider, sandbox={"concurrency": 6})
    provider.requests.clear()
    if trouble == "jostling":
        provider.answer = lambda r: time.sleep(random.random() / 20) or noisy_model(r)
        summary = toy.run()
    else:
        provider.answer = lambda r: (
            Reply("", 500) if len(provider.requests) > 55 else noisy_model(r)
        )
        assert toy.attempt().status == 75
        provider.answer = noisy_model
        summary = toy.sgpo("resume", "--no-prefect", "--json").json
    assert essentials(summary) == essentials(serial)


def test_a_rounds_proposals_are_in_flight_together(toy, provider):
    together = threading.Barrier(3, timeout=30)

    def answer(request):
        if "<request " in str(request):
            together.wait()
        return f'<append target="main">rule {request["seed"]}</append>'

    toy.model_proposer(provider).set(
        search={"rounds": 1, "proposals": 3}, sandbox={"concurrency": 3}
    )
    provider.answer = answer
    assert [candidate["outcome"] for candidate in toy.run()["candidates"]] == ["rejected"] * 3
