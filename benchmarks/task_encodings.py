"""How many small task files read back right, in each encoding: `make bench-tasks`."""

from collections import Counter
from collections.abc import Callable, Iterator

from sgpo.common.files import decode_text

ENGLISH = (
    "My card has not come yet", "How do I change my PIN?", "The transfer is still pending",
    "Why was I charged twice?", "Please close my account", "Can I top up by cheque?",
)  # fmt: skip
# Each of these is the only row of its file that is not ASCII.
STRAY = (
    "I paid at a café", "A fee of €5 was taken", "A fee of £20 was taken", "It’s my résumé",
    "I don’t know", "It says “declined”", "Pending – again", "Sent to José", "Sent to Müller",
    "I am in São Paulo", "It is 30°C here", "Wait…", "A naïve question", "Señor García called",
    "It costs 5\xa0€", "Acme™ and Bolt®", "Sent to Zoë", "Sent to Søren", "About ½ of it",
    "Déjà vu",
)  # fmt: skip
LANGUAGES = {
    "cp1252": (
        "Ma carte n’est pas arrivée|Où est mon reçu ?|J’ai été débité deux fois",
        "Meine Überweisung fehlt|Wie ändere ich die PIN?|Die Gebühr ist zu groß",
        "¿Dónde está mi tarjeta?|Olvidé mi contraseña|Me cobraron una comisión",
        "O cartão não chegou|Qual é a taxa de câmbio?|A transferência falhou",
    ),
    "cp1250": (
        "Moja karta jeszcze nie dotarła|Jak zmienić hasło?|Proszę zamknąć konto",
        "Karta ještě nepřišla|Jak změním heslo?|Převod stále čeká",
    ),
    "cp1251": ("Моя карта не пришла|Как сменить пароль?|Почему деньги списали дважды?",),
    "cp1253": ("Η κάρτα μου δεν ήρθε|Πώς αλλάζω τον κωδικό;|Χρεώθηκα δύο φορές",),
    "cp1254": ("Kartım hâlâ gelmedi|Şifremi nasıl değiştiririm?|Hesabımı kapatın lütfen",),
    "cp1255": ("הכרטיס שלי לא הגיע|איך משנים סיסמה?|חויבתי פעמיים",),
    "cp1256": ("لم تصل بطاقتي بعد|كيف أغير كلمة المرور؟|تم خصم المبلغ مرتين",),
    "cp932": ("カードがまだ届きません|暗証番号を変更したい|二重に請求されました",),
    "gbk": ("我的卡还没有到|怎么修改密码？|为什么扣了两次款？",),
    "cp950": ("我的卡還沒有到|怎麼修改密碼？|為什麼扣了兩次款？",),
    "cp949": ("카드가 아직 안 왔어요|비밀번호를 바꾸고 싶어요|두 번 결제되었어요",),
}
UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le")


def table(messages: list[str]) -> str:
    rows = (f"{message},queue_{n % 4}\r\n" for n, message in enumerate(messages))
    return "input,target\r\n" + "".join(rows)


def samples() -> Iterator[tuple[str, str, str]]:
    """Yield the kind, the encoding and the text of each file."""
    for stray in STRAY:
        for repeats in (0, 4, 1_500):  # 1,500 puts the row beyond the first 200 KB
            text = table([*ENGLISH * repeats, stray, *ENGLISH[:2]])
            yield "cp1252, one row not ASCII", "cp1252", text
            yield from ((encoding, encoding, text) for encoding in UNICODE)
    for own, languages in LANGUAGES.items():
        for messages in (language.split("|") for language in languages):
            for text in map(table, (messages, messages * 8, [*ENGLISH * 4, *messages])):
                yield from ((encoding, encoding, text) for encoding in (own, *UNICODE))


def tally(decode: Callable[[bytes], str]) -> dict[str, Counter[str]]:
    """Count the files of each kind that `decode` gets right, refuses and misreads."""
    outcomes: dict[str, Counter[str]] = {}
    for kind, encoding, text in samples():
        try:
            outcome = "right" if decode(text.encode(encoding)) == text else "misread"
        except ValueError:
            outcome = "refused"
        outcomes.setdefault(kind, Counter())[outcome] += 1
    return outcomes


def main() -> None:
    print("| saved as | right | refused | misread |\n|---|---|---|---|")
    for kind, counts in tally(decode_text).items():
        print(f"| {kind} | {counts['right']} | {counts['refused']} | {counts['misread']} |")


if __name__ == "__main__":
    main()
