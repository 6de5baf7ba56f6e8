import pytest
from pydantic import ValidationError

from sgpo.config import TasksConfig
from sgpo.errors import InputError
from sgpo.sandbox.requirements import packages_in

RUSSIAN = ["Моя карта не пришла", "Как сменить пароль?", "Почему деньги списали дважды?"]
ENGLISH = ["My card has not come yet", "How do I change my PIN?"]


def table(messages):
    return "input,target\r\n" + "".join(f"{message},card\r\n" for message in messages)


@pytest.mark.parametrize(
    ("encoding", "messages"),
    [
        ("cp1251", RUSSIAN),
        ("cp1252", [*ENGLISH, "I paid at a café"]),
        ("cp1252", [*ENGLISH, "A fee of €5 was taken"]),
        ("cp1252", [*ENGLISH * 5_000, "I don’t know"]),
        ("utf-8", [*ENGLISH * 5_000, "I don’t know"]),
        ("cp932", ["カードがまだ届きません", "暗証番号を変更したい", "①番の窓口は9時～5時"]),
        ("gbk", ["我的卡还没有到", "怎么修改密码？", "为什么扣了两次款？"]),
        *((encoding, RUSSIAN) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-32")),
    ],
    ids=lambda value: value if isinstance(value, str) else len(value),
)
def test_what_excel_and_notepad_save_reads_right(read, encoding, messages):
    assert [task.input for task in read("t.csv", table(messages).encode(encoding))] == messages


@pytest.mark.parametrize(
    ("saved_as", "named"), [("mac_roman", "mac-roman"), ("cp850", "CP850"), ("utf-8-sig", "utf-8")]
)
def test_a_named_encoding_is_used(read, saved_as, named):
    assert read("t.csv", table(["Crème"]).encode(saved_as), encoding=named)[0].input == "Crème"


def test_bytes_that_do_not_fit_are_refused(read):
    with pytest.raises(InputError, match=r"t.csv: line 4 is not utf-8 text.*tasks.encoding"):
        read("t.csv", table([*ENGLISH, "café"]).encode("cp1252"), encoding="utf-8")
    with pytest.raises(InputError, match="does not look like text"):
        read("t.csv", bytes(range(256)) * 4)


@pytest.mark.parametrize("name", ["russian", "base64", "a\0"])
def test_a_name_that_is_no_encoding_is_refused(name):
    with pytest.raises(ValidationError, match="is no encoding"):
        TasksConfig(path="t.csv", encoding=name)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_requirements_are_decoded_in_the_same_way(tmp_path, encoding):
    text = "# for the café\r\nhttpx==0.27.0\r\n"
    (tmp_path / "requirements.txt").write_bytes(text.encode(encoding))
    assert packages_in(tmp_path / "requirements.txt").requirements == text
