"""mini-swe-agent's loop. It runs on the host, so the image needs nothing for it.

Every command that it chooses runs in the sandbox, and every model call goes through the gateway.
"""

import io
import json
import threading
from dataclasses import dataclass, field
from typing import Any

import litellm
from minisweagent.agents.default import DefaultAgent
from minisweagent.exceptions import Submitted
from minisweagent.models.litellm_model import LitellmModel
from minisweagent.models.utils.actions_toolcall import BASH_TOOL

from sgpo.common.text import trim
from sgpo.models.calls import Request
from sgpo.models.failures import Rejected
from sgpo.models.gateway import Gateway
from sgpo.models.meter import UNNAMED
from sgpo.models.protocols.chat import CHAT
from sgpo.sandbox.job import Stream

DONE = "COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
SYSTEM = (
    "You are a careful software engineer at a shell. Call the bash tool in every reply. "
    f"Each command starts in the working copy. When you are done, run `echo {DONE}`."
)
LONGEST_LINE = 200_000


@dataclass
class Steering:
    gateway: Gateway
    task: str
    seed: int
    seconds: float  # for one command
    endings: list[str]  # gets the reason, if it did not finish by its own choice
    _taken: threading.Lock = field(default_factory=threading.Lock)

    def serve(self, stream: Stream) -> None:
        if not self._taken.acquire(blocking=False):
            return
        agent = DefaultAgent(
            _Model(self.gateway, stream, self.seed),
            _Shell(stream, self.seconds),
            system_template=SYSTEM,
            instance_template="{{ task }}",
            cost_limit=0,  # the gateway holds the caps
        )
        try:
            if agent.run(self.task)["exit_status"] != "Submitted":
                self.endings.append("stopped, since its model kept replying without a command")
        except Rejected as error:
            self.endings.append(f"stopped when a call was refused: {trim(str(error), 300)}")
        except (ValueError, KeyError, TypeError):
            self.endings.append("lost its shell")


class _Model(LitellmModel):
    abort_exceptions = [Exception]  # the meter has done the retrying

    def __init__(self, gateway: Gateway, stream: Stream, seed: int) -> None:
        super().__init__(model_name="proposer")
        self._gateway, self._stream, self._seed = gateway, stream, seed

    def _query(self, messages: list[dict[str, str]], **_: Any) -> Any:
        sent = [{k: v for k, v in message.items() if v is not None} for message in messages]
        body = {"messages": sent, "tools": [BASH_TOOL], "seed": self._seed}
        response = self._gateway.complete(Request(CHAT, UNNAMED, body), self._stream)
        return litellm.ModelResponse(**response.body)

    def _calculate_cost(self, response: Any) -> dict[str, float]:
        return {"cost": 0}


class _Shell:
    config = None

    def __init__(self, stream: Stream, seconds: float) -> None:
        self._stream, self._replies, self._seconds = stream, io.BufferedReader(stream), seconds

    def execute(self, action: dict[str, Any], cwd: str = "") -> dict[str, Any]:
        order = {"command": str(action["command"]), "seconds": self._seconds}
        self._stream.write(json.dumps(order).encode() + b"\n")
        done: dict[str, Any] = json.loads(self._replies.readline(LONGEST_LINE))
        if done["returncode"] == 0 and DONE in str(done["output"]).splitlines():
            raise Submitted({"role": "exit", "content": "", "extra": {"exit_status": "Submitted"}})
        return done

    def get_template_vars(self, **_: Any) -> dict[str, Any]:
        return {}

    def serialize(self) -> dict[str, Any]:
        return {}
