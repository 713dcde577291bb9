"""Words the library's errors for someone at a shell."""

import re
import sys

_LONGEST = 500  # characters
_ARGUMENTS = "missing|metric|scale|transform|features|exclude|similarity|symmetrize|workers|method"
_ARGUMENTS += "|pairs|absent"
# The library's errors name its arguments. Here they have to name options.
_AS_OPTIONS = (
    (r"^unexpected argument 'p'.*", "--p needs --metric minkowski"),
    (r"^unexpected argument 'kinds'.*", "--kind needs --metric gower"),
    (r"\brow_scale='(\w+)'", r"--row-scale \1"),
    (r"\brow_scale\b=?", "--row-scale"),
    (r"^row_annotations\b", "--annotations"),
    (r"^column_annotations\b", "--column-annotations"),
    (r"\bpacked=True\b", "--packed"),
    (r"\bpacked=False\b", "--no-packed"),
    (r"\bset_index\b", "--id"),
    (r"out of features=?, convert it,", "out with --exclude, name it with --id, convert it,"),
    (r"\bout of features\b=?", "out with --exclude"),
    (rf"\b({_ARGUMENTS})='([\w.]+)', '(\w+)' or '(\w+)'", r"--\1 \2, \3 or \4"),
    (rf"\b({_ARGUMENTS})='([\w.]+)'", r"--\1 \2"),
    (rf"\b({_ARGUMENTS})=(?=[-\d])", r"--\1 "),
    (rf"\b({_ARGUMENTS})=", r"--\1"),
    (rf"^({_ARGUMENTS}) ", r"--\1 "),
    (r"\bfeature_weights\b=?", "--feature-weight"),
    (r"^kinds ", "--kind "),
    (r"^(k|height) (must|is) ", lambda match: f"{'-' if match[1] == 'k' else '--'}{match[0]}"),
    (r"\bmax_height=", "max_height "),
    (r"\b(max|min)_(memory|size|height)\b(?!')", r"--\1-\2"),
    (r"^y |(?<= of )[yX]\b", lambda match: "the table" + match[0][1:]),
    (r"; convert degrees with numpy.radians", "; convert degrees to radians"),
    (r"(,| or|;) (or )?pass (a writable y with )?(preserve_input=False|VI?)\b", ""),
    (r"; (for observations of one feature pass y\.)?reshape\(-1, 1\).*", ""),
)


def in_options(message: str) -> str:
    """One short line."""
    message = " ".join(message.split())
    for pattern, option in _AS_OPTIONS:
        message = re.sub(pattern, option, message)  # type: ignore[call-overload,unused-ignore]
    if len(message) > _LONGEST:  # the advice is at the end
        message = f"{message[: _LONGEST // 2]} ... {message[-_LONGEST // 2 :]}"
    return message


def likely_cause(notes: list[str]) -> str:
    """The ending of an error: the first note on what was passed over or guessed, if any."""
    return next((f" ({note})" for note in notes if not note.startswith("saved row names")), "")


def say(text: str) -> None:
    print(f"hclust-fast: {printable(text)}", file=sys.stderr)


def printable(text: str) -> str:
    """Names from the file must not steer the terminal."""
    text = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text)
    return text.encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding)
