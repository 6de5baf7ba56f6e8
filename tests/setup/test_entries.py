"""What `init` makes of apps that are written as their frameworks' users write them."""

import json

import pytest

from tests.setup.test_init import initialised, sheet
from tests.support.toy import cli

CASES = {"cases.csv": sheet("{}", "Question;Queue")}
AGENT = 'agent = Agent("anthropic:claude-haiku-4-5", instructions="Sort the mail now.")\n'
GRAPH = {
    "langgraph.json": '{"graphs": {"a": "./src/bot/graph.py:graph"}}',
    "src/bot/__init__.py": "",
    "src/bot/prompts.py": 'ROUTER = "Decide where this message should go."\nUNUSED = "x"\n',
    "src/bot/old.py": 'SYSTEM_PROMPT = "Nobody imports these words."',
    "src/bot/prompts/reply.j2": "Reply to {{ name }}.",
    "config/settings.yaml": "model: gpt-4o\ntone:\n  system_prompt: Be kind to all.\nabout: Not for any model\n",
    "data/prompts_old.json": '{"cases": [{"prompt": "Where is my parcel today?", "expected": "It is on its way to you."}]}',
    "agents/requirements.txt": "openai",
    "evals/judge_prompt.md": "Grade it.",
    "src/bot/graph.py": '''
from langgraph.graph import MessagesState, StateGraph
from .prompts import ROUTER
class Route(BaseModel):
    step: str = Field(description="The next step")
class Unsent(BaseModel):
    name: str = Field(description="Only in the API's docs")
@tool
def lookup(email: str):
    """Look a customer up."""
def route(state):
    return llm.with_structured_output(Route).invoke([SystemMessage(content=ROUTER)])
def draft(state):
    return llm.invoke(f"Write a short reply to this customer: {state}")
check = ChatPromptTemplate.from_messages([("system", "Check the draft twice.")])
graph = StateGraph(MessagesState).add_node(route).compile()
''',
}


def test_a_langgraph_apps_prompts_are_found_and_dead_code_and_judges_are_left_out(tmp_path):
    config, said = initialised(tmp_path, GRAPH | CASES)
    assert config["harness"] == {
        "agents": [
            "config/settings.yaml:tone.system_prompt",
            "src/bot/graph.py",
            "src/bot/graph.py:lookup",
            "src/bot/graph.py:Route.step",
            "src/bot/prompts.py:ROUTER",
            "src/bot/prompts/*.j2",
        ],
        "function": "bot.graph:graph.ainvoke",
        "body": '{"messages": [{"role": "user", "content": "{input}"}]}',
        "answer": "messages.-1.content",
    }
    assert "never imported: src/bot/old.py" in said
    checkup = cli("check", "-c", tmp_path / "sgpo.toml", "--offline", "--json").json
    assert len(checkup["agents"]) == 7
    assert checkup["templates"] == {"check": "format", "reply": "jinja"}
    assert checkup["example"].startswith(
        'bot.graph:graph.ainvoke({"messages": [{"role": "user", "content": "What is'
    )


ROUTED = {
    "app/main.py": "from app.api import router as api\napp = FastAPI()\napp.include_router(api, prefix=settings.API)",
    "app/settings.py": 'API: str = "/v1"',
    "app/api.py": AGENT + '''
router = APIRouter(prefix="/mail")
class Ask(BaseModel):
    user_id: int
    session_id: str
    text: str = Field(..., min_length=1)
    note: str = ""
@router.post("/login")
def login(form: Ask): ...
@router.post("/classify")
def classify(ask: Ask):
    return {"text": ask.text, "seconds": 1, "queue": agent.run_sync(ask.text).output}
''',
}  # fmt: skip
ENTRIES = {
    "routers": (ROUTED, {"server": "uvicorn app.main:app --port $SGPO_PORT", "route": "/v1/mail/classify", "body": {"user_id": 1, "session_id": "sgpo", "text": "{input}"}, "answer": "queue"}),
    "flask": ({"web.py": AGENT + 'app = Flask("a")\n@app.route("/ask", methods=["POST"])\ndef ask():\n    return jsonify(reply=go(request.json["q"]))'}, {"server": "flask --app web:app run --port $SGPO_PORT", "route": "/ask", "body": {"q": "{input}"}, "answer": "reply"}),
    "express": ({"package.json": '{"scripts": {"lint": "eslint index.js"}}', "index.js": 'const PROMPT = "Sort the mail now.";\napp.post("/chat", async (req, res) => {\n  const { id, message } = req.body;\n  if (!message) return res.status(400).json({ error: "x" });\n  res.json({ ok: true, reply });\n});\napp.listen(8080);'}, {"server": "node index.js", "route": "/chat", "body": {"message": "{input}"}, "answer": "reply", "port": 8080}),
    "an echo's name": ({"main.py": AGENT + 'app = FastAPI()\nclass Q(BaseModel):\n    message: str\n@app.post("/")\ndef go(q: Q):\n    return {"message": a, "model": m, "request_id": 1}'}, {"server": "uvicorn main:app --port $SGPO_PORT", "route": "/", "body": {"message": "{input}"}, "answer": "message"}),
    "src as a package": ({"src/__init__.py": "", "src/bot.py": "import pydantic_ai\n" + AGENT}, {"function": "src.bot:agent.run", "answer": "output"}),
    "own function": ({"bot.py": "import pydantic_ai\n" + AGENT + "async def answer(text: str):\n    return (await agent.run(text)).output"}, {"function": "bot:answer"}),
    "agent": ({"my-app/bot.py": "import pydantic_ai\n" + AGENT}, {"function": "my-app/bot.py:agent.run", "answer": "output"}),
    "script": ({"main.py": AGENT + "print(agent.run_sync(sys.stdin.read()))"}, {"command": "python main.py"}),
    "script that reads nothing": ({"main.py": AGENT + "print(agent.run_sync('Hello'))"}, {}),
    "chat loop": ({"main.py": AGENT + "while True: print(input('You: '))"}, {}),
}  # fmt: skip


@pytest.mark.parametrize("kind", ENTRIES)
def test_the_way_in_is_found_or_left_as_a_gap(tmp_path, kind):
    files, expected = ENTRIES[kind]
    config, _ = initialised(tmp_path, files | CASES)
    found = {
        k: json.loads(v) if k == "body" else v
        for k, v in config["harness"].items()
        if k != "agents"
    }
    assert found == expected
    assert kind == "express" or config["models"]["agent"]["name"] == "anthropic/claude-haiku-4-5"


def test_flags_overrule_guesses_and_keep_what_goes_with_them(tmp_path):
    flags = (
        "--server",
        "gunicorn -b :$SGPO_PORT",
        "--agents",
        "app/api.py:agent",
        "--agents",
        "p.md",
    )
    harness = initialised(tmp_path / "a", ROUTED | CASES | {"p.md": "Go."}, *flags)[0]["harness"]
    assert (harness["server"], harness["route"]) == (flags[1], "/v1/mail/classify")
    assert harness["agents"] == ["app/api.py:agent", "p.md"]
    harness = initialised(tmp_path / "b", ROUTED | CASES, "--function", "app.api:go")[0]["harness"]
    assert harness == {"agents": ["app/api.py"], "function": "app.api:go"}
    assert "keep one" in cli("init", tmp_path, "--function", "a:b", "--server", "c").err


MONOREPO = {
    "web/package.json": "{}",
    "web/big.js": "x",
    "services/other/requirements.txt": "",
    "services/other/prompts/a.md": "Go.",
    "services/mail/pyproject.toml": '[project]\nname = "a"\ndependencies = []',
    "services/mail/bot.py": "import pydantic_ai\n" + AGENT,
    "data/cases.csv": CASES["cases.csv"],
}


def test_in_a_monorepo_the_smallest_folder_that_holds_the_app_is_chosen(tmp_path):
    config, said = initialised(tmp_path, MONOREPO)
    assert config["harness"] == {
        "path": "services/mail",
        "agents": ["bot.py"],
        "function": "bot:agent.run",
        "answer": "output",
    }
    assert config["sandbox"] == {"requirements": "services/mail/pyproject.toml"}
    assert "left out: services/other" in said
    assert (
        cli("check", "-c", tmp_path / "sgpo.toml", "--offline", "--json").json["snapshot_files"]
        == 2
    )


def test_a_package_that_the_app_imports_is_in_its_folder_and_can_be_imported_there(tmp_path):
    files = MONOREPO | {
        "services/mail/bot.py": "from shared.words import SYSTEM_PROMPT\ndef answer(text):\n    return SYSTEM_PROMPT or llm.invoke(text)",
        "services/lib/pyproject.toml": "",
        "services/lib/src/shared/words.py": 'SYSTEM_PROMPT = "Sort the mail now."',
    }
    harness = initialised(tmp_path, files)[0]["harness"]
    assert (harness["path"], harness["agents"]) == (
        "services",
        ["lib/src/shared/words.py:SYSTEM_PROMPT"],
    )
    with (tmp_path / "sgpo.toml").open("a") as file:
        file.write('[proposer]\nkind = "examples"\n')
    config = (tmp_path / "sgpo.toml").read_text().replace("[sandbox]", '[sandbox]\nkind = "local"')
    (tmp_path / "sgpo.toml").write_text(config)
    checkup = cli("check", "-c", tmp_path / "sgpo.toml", "--json").json
    assert checkup["problems"] == []
    assert "'Sort the mail now.'" in " ".join(checkup["warnings"])
