"""Any text as LaTeX that compiles with no package, under pdfLaTeX as under XeLaTeX and LuaLaTeX."""

import re
import unicodedata

OTHER_CHARACTER = r"\linksimchar"
OTHER_CHARACTER_DEFINITION = (
    rf"\providecommand{{{OTHER_CHARACTER}}}[2]{{\ifdefined\Umathchar#1\else{{[U+#2]}}\fi}}%"
)
"""For a character that LaTeX has no command for. pdfLaTeX would stop at it, so there it is a code point."""

_GREEK = dict(
    zip(
        "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ",
        "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "  # noqa: SIM905
        "upsilon varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega".split(),
        strict=True,
    )
)
_SIGNS = {"±": "pm", "≤": "le", "≥": "ge", "×": "times", "·": "cdot", "→": "to", "≈": "approx", "µ": "mu"}
_LETTERS = {"ß": "ss", "æ": "ae", "Æ": "AE", "ø": "o", "Ø": "O", "œ": "oe", "Œ": "OE", "ł": "l", "Ł": "L"}
_COMMANDS = (
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: "{" + character + "}" for character in "[]*`"}  # after \\ these would be its options
    | {character: f"$\\{name}$" for character, name in (_GREEK | _SIGNS).items()}
    | {character: f"{{\\{name}}}" for character, name in _LETTERS.items()}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "−": "$-$",
        "–": r"\textendash{}",
        "—": r"\textemdash{}",
        "’": "'",
        "°": r"$^\circ$",
        "²": "$^2$",
        "\u00a0": "~",
    }
)
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
"""By combining mark, the accents that LaTeX's default fonts have."""


def escaped(text: str) -> str:
    written = "".join(map(_character, unicodedata.normalize("NFC", text)))
    return re.sub(r"-(?=-)", "-{}", written)  # two hyphens would become a dash


def _character(character: str) -> str:
    if character in _COMMANDS or character.isascii():
        return _COMMANDS.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return f"{OTHER_CHARACTER}{{{character}}}{{{ord(character):04X}}}"
