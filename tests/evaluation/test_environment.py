"""A trusted environment on the host, which the harness talks to over the relay."""

import pytest

from tests.support.toy import PYTHON

ENVIRONMENT = """\
import json, os
secret = json.load(open(os.environ["SGPO_TASK"]))["metadata"]["secret"]
print("higher than", secret - 1, flush=True)
open(os.environ["SGPO_RESULT"], "w").write("yes" if int(input()) == secret else "no")
"""
CONNECT = """\
import os, socket
def connect():
    host, _, port = os.environ["SGPO_ENVIRONMENT"].rpartition(":")
    return socket.create_connection((host, int(port))).makefile("rw")
"""
PLAY = "line = connect(); print(int(line.readline().split()[-1]) + {}, file=line, flush=True)\n"


def playing(toy, script, environment=ENVIRONMENT, python=PYTHON):
    toy.write("harness/play.py", CONNECT + script)
    toy.write("world.py", environment)
    toy.tasks({"input": f"game {n}", "target": "yes", "secret": n} for n in range(20))
    toy.set(harness={"command": f"{python} play.py"}, environment={"command": f"{PYTHON} world.py"})
    return toy.one_edit().sgpo("eval", "--json")


def test_a_harness_in_docker_plays_and_sees_neither_the_task_nor_the_result(docker_toy):
    blind = "assert not {'SGPO_RESULT', 'SGPO_TASK'} & set(os.environ) and 'world.py' not in os.listdir()\n"
    assert playing(docker_toy, blind + PLAY.format(1), python="python3").json["score"] == 1


def test_what_the_harness_prints_is_not_the_result(toy):
    assert playing(toy, PLAY.format(2) + "print('yes')").json["score"] == 0


def test_there_is_no_second_episode(toy):
    again = "line.read()\ntry: assert not connect().read()\nexcept OSError: pass\n"
    assert playing(toy, PLAY.format(1) + again).json["score"] == 1


@pytest.mark.parametrize(
    ("script", "environment", "message"),
    [
        ("print('yes')", ENVIRONMENT, "never connected to $SGPO_ENVIRONMENT"),
        ("connect().read()", "raise SystemExit('No such game.')", "status 1: No such game."),
        ("connect().read()", "", "left the environment without a result"),
    ],
)
def test_a_game_that_goes_wrong_says_how(toy, script, environment, message):
    outcome = playing(toy, script, environment)
    assert message in outcome.out + outcome.err
