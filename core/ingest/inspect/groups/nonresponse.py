"""Recognise the values of a sensitive column that mean "no answer", such as "declined".

A value's *key* is its text in lower case and without padding. The patterns here are matched against
a key's *words*: its letters and digits without accents or apostrophes, with one space for each run
of anything else. A value is a non-answer only if it says nothing more: "Race not specified" is one,
and "Asian, not specified" is a group.
"""

import re
import unicodedata
from collections.abc import Iterable

from core.tables.cells import value_key

_PLACEHOLDER = re.compile(
    r"[-_.*?/\\\N{EN DASH}\N{EM DASH} ]*|\\+n|unk|dk|[(<\[]none[)>\]]|#(value!|ref!|nv)"
    r"|\W*(null|nil|nan|nat|n[./ ]?a|undefined|blanks?|empty|skipped|leer|vide|vac[ií]o|vuoto)\W*"
)
"""Matches a whole key that only fills an empty cell, such as `--`, `#NULL!` or `(blank)`."""
_SHORT_CODES = frozenset({"DK", "NA", "NC", "ND", "NK", "NR", "NS", "KA", "NSP", "REF"})
"""Abbreviations for no answer that may also be codes of places, such as Denmark."""
_YES = frozenset({"YES", "JA", "OUI", "SIM", "TAK", "TRUE"})
"""Words which show that a column of short capitals holds yes and no, and not codes."""

_TELL = (
    "(say|answer|tell|state|disclose|respond|reply|report|specify|provide|share|declare|indicate"
    "|obtain|collect|determine|ascertain|ask|(self ?)?identify)"
)
"""Matches the verbs for giving or getting an answer."""
_TOLD = (
    "(available|applicable|provided|given|stated|specified|reported|disclosed|known|recorded|sure"
    "|collected|answered|asked|declared|indicated|obtain(ed|able)|determined|ascertained|entered"
    "|identified|selected|set|on file)"
)
"""Matches the words that say, after "not" or "un", that there is no answer."""
_PHRASES = (
    rf"(prefer\w*|rather|cho+se\w*|wish\w*) (not( to)?|to not)( {_TELL}\b.*|$)",
    rf"(\w*no?t( wish| want| like)?|unable|unwilling|declin\w+|refus\w+)( to| be)? {_TELL}\b.*",
    rf"(not ?|un ?|cannot be |could not be ){_TOLD}( (if|whether) .*)?|(do ?no?t|doesnt) know",
    r"declined?s?|refus(ed?|al)|withheld|missing|no ?(answer|response|data|info\w*|reply)",
    r"non ?response|n a|dk|na",
    # German, Dutch and the Nordic languages
    r"(keine|ohne) (angaben?|antwort)|k a|unbekannt|weiss nicht|verweigert|fehlend",
    r"nicht (angegeben|bekannt|erfasst|verfugbar|zutreffend)|mochte (ich )?nicht\b.*",
    r"onbekend|geen (antwoord|opgave)|niet (opgegeven|ingevuld|bekend)|weet (ik )?niet",
    r"(wil|zeg) (ik )?(het )?(liever )?niet( zeggen)?|okand|ukendt|ukjent|uoplyst|uoppgitt",
    r"ve[td] (ej|inte|ikke)|(ej|ikke) (angivet|oplyst|oppgitt)|uppgift saknas|vill (ej|inte) \w+",
    r"tuntematon|ei tietoa",
    # French, Spanish, Italian, Portuguese and Polish
    r"inconnue?|(sans|pas de) reponse|ne sai[st] pas|ne se prononce pas|refus( de repondre)?",
    r"(prefere ne|ne souhaite) pas\b.*|(prefi?er[eo]|preferisc[eo]|prefiro) (no|non|nao)\b.*",
    r"(no|non|nao) (renseign|precis|communiqu|e?specifi[ecq]|d[ei]c[hl]\w*ar|indi[cq]|inform)\w*",
    r"(no|non|nao) (disponi\w+|sabe|contesta|respond\w+|risponde|consta|so|se|sei)|ns n[cr]",
    r"(desconocid|desconhecid|sconosciut|ignorad)[oa]|nessuna risposta",
    r"(sin|sem) (datos|dados|respuesta|resposta|especificar|informac\w+)",
    r"brak (danych|odpowiedzi)|nieznan[aey]|nie (podano|wiem)|odmowa( odpowiedzi)?",
)
"""Patterns for the ways to say that an answer was withheld or never recorded."""
_NO_ANSWER = re.compile(rf"\b(?:{'|'.join(_PHRASES)})\b")
"""Matches any of the phrases, as whole words."""
_NAMES_NO_GROUP = re.compile(
    r"(\d+|[dnruxz])?( *\b("
    r"i|id|would|do|does|did|was|is|the|an?|or|and|but|by|in|on|at|to|of|for|this|time|je|ich"
    r"|patient|pt|client|applicant|respondent|employee|student|user|person|customer|asked"
    r"|information|info|data|value|answer|response|question|status|invalid|blank|null|none"
    r"|mail|internet|telephone|application|form|record|source"
    r"|race|ethnicity|ethnic|group|origin|sex|gender|age|religion|disability|veteran|marital"
    r"|sexual|orientation|language|nationality|country|geschlecht|sexe|sexo|sesso)\b)* *"
)
"""Matches what may stand beside such a phrase: a code, as in "9 - Unknown", and words for who was
asked, what and how."""


def is_placeholder(key: str) -> bool:
    """Return whether the value is a mark that a program or a clerk puts in an empty cell.

    No form offers such a value as a choice.
    """
    return bool(_PLACEHOLDER.fullmatch(key))


def _says_no_answer(key: str) -> bool:
    """Return whether the value has a phrase such as "not stated", and names no group beside it."""
    plain = re.sub("['\u2019\u0300-\u036f]", "", unicodedata.normalize("NFD", key))
    words = " ".join(re.findall(r"[^\W_]+", plain))
    remainder, phrases = _NO_ANSWER.subn("", words)
    return phrases > 0 and bool(_NAMES_NO_GROUP.fullmatch(" ".join(remainder.split())))


def _are_short_codes(texts: set[str]) -> bool:
    """Return whether most of these answers are short codes in capitals, such as EU and APAC."""
    codes = {text for text in texts if re.fullmatch("[A-Z]{2,5}", text)}
    return 2 * len(codes) > len(texts) and any(len(c) == 2 for c in codes) and not codes & _YES


def non_answers(spellings: Iterable[str]) -> set[str]:
    """Return the keys that mean no answer, given all the distinct texts of a sensitive column.

    Blanks are among them. `DK` and `NA` are not, where they stand among other short codes.
    """
    keys = {text.strip(): value_key(text) for text in spellings}
    unanswered = {
        text
        for text, key in keys.items()
        if key.upper() in _SHORT_CODES or is_placeholder(key) or _says_no_answer(key)
    }
    codes = unanswered & _SHORT_CODES if _are_short_codes(keys.keys() - unanswered) else set()
    return {keys[text] for text in unanswered} - {keys[text] for text in codes}
